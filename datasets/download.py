"""Checked, cached downloads."""

from dataclasses import dataclass
from pathlib import Path

from .cache import cache_root


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str

    @property
    def file_name(self) -> str:
        return self.url.rsplit("/", 1)[-1]

    def fetch(self) -> Path:
        """The cached file, downloaded first if it is missing or damaged."""
        import pooch

        pooch.get_logger().setLevel("WARNING")
        try:
            return Path(
                pooch.retrieve(
                    self.url,
                    f"sha256:{self.sha256}",
                    fname=self.file_name,
                    path=cache_root() / "downloads",
                    progressbar=True,
                )
            )
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
            raise OSError(
                f"Could not download {self.url} ({cause}). Fetch it some other way, then give the file "
                "or its unpacked folder with --data PATH (make: DATA=PATH)."
            ) from error
