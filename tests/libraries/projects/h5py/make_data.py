import h5py

with h5py.File("data.h5", "w") as file:
    file["x"] = [0.1, 2.0, 3.0]
