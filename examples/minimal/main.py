"""The wet-bulb temperature of two air samples. Run it from the repository's root."""

import numpy as np

import tenon

engine = tenon.Engine("examples/surrogate/model.onnx")
# Temperature (°C), pressure (hPa) and relative humidity.
air = np.array([[20, 1013, 0.5], [35, 900, 0.2]], dtype=np.float32)
wet_bulb = engine.run({"air": air})["wet_bulb"]
print(f"{wet_bulb[0, 0]:.1f} {wet_bulb[1, 0]:.1f}")
