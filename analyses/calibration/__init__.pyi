from .result import CalibrationResult as CalibrationResult
from .run import calibrate as calibrate
