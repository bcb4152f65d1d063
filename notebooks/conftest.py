"""What nbval ignores when it compares a chapter's outputs."""

from nbval.plugin import IPyNbFile


def pytest_collectstart(collector):
    if isinstance(collector, IPyNbFile):
        # A plot's pixels depend on the fonts installed. Its caption and alt text are compared, and
        # the data behind it is checked in the chapter or in tests/chapters/.
        collector.sanitize_patterns[r"data:image/png;base64,[A-Za-z0-9+/=]+"] = "PIXELS"
