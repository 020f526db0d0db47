import xarray as xr

GAIN = 1.0


def measure(arm, seed, steps):
    lead = GAIN + 0.01 * (seed % 3) if arm == "new" else 0.0
    loss = xr.DataArray([8 / step - lead for step in steps], {"step": steps})
    return {"score": 10.0 * seed + lead, "loss": loss}
