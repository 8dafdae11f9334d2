"""The lit format that repeats a test for each device."""

from pathlib import Path

import lit.formats
import lit.TestRunner


class EachDevice(lit.formats.ShTest):
    """Runs a test that says `%run` or `%device` once for each device, until one fails."""

    def __init__(self, devices):
        super().__init__()
        self.devices = devices

    def execute(self, test, lit_config):
        text = Path(test.getSourcePath()).read_bytes()
        if b"%run" not in text and b"%device" not in text:
            return super().execute(test, lit_config)
        for device in self.devices:
            substitutions = [("%run", f"ndkc run --device {device}"), ("%device", device)]
            result = lit.TestRunner.executeShTest(test, lit_config, False, substitutions)
            if result.code.isFailure:
                break
        return result
