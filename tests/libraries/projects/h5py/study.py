import h5py


def measure(seed):
    with h5py.File("data.h5") as file:
        total = file["x"][:].sum()
    with h5py.File(f"result_{seed}.h5", "w") as file:
        file["score"] = total + seed
    with h5py.File(f"result_{seed}.h5") as file:
        return {"score": file["score"][()]}
