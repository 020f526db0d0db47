from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

RATE = 0.1


def measure(seed):
    torch.manual_seed(seed)
    x = torch.randn(64, 4)
    loader = DataLoader(TensorDataset(x, x.sum(1, True)), 16, shuffle=True, num_workers=1)
    model = nn.Linear(4, 1)
    optimiser = torch.optim.SGD(model.parameters(), lr=RATE)
    Path("checkpoints").mkdir(exist_ok=True)
    for _ in range(2):
        for inputs, targets in loader:
            optimiser.zero_grad()
            nn.functional.mse_loss(model(inputs), targets).backward()
            optimiser.step()
        torch.save(model.state_dict(), "checkpoints/best.pt")
    model.load_state_dict(torch.load("checkpoints/best.pt"))
    return {"score": model.weight.sum().item()}
