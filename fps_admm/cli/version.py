"""The version that ``--version`` and the summaries report."""


def get_version() -> str:
    """Return the version of the installed distribution, or "unknown"."""
    from importlib import metadata  # This import takes as long as the rest of --help.

    try:
        return metadata.version("fantope")
    except metadata.PackageNotFoundError:
        return "unknown"
