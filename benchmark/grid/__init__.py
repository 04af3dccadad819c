"""From a request to finished records."""
