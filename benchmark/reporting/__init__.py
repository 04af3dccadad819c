"""`mixnoise report`: figures, the published numbers beside ours, and the page. It needs no torch."""
