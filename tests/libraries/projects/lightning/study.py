import lightning as L
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

RATE = 0.1


class Regression(L.LightningModule):
    def __init__(self, rate):
        super().__init__()
        self.save_hyperparameters()
        self.layer = nn.Linear(4, 1)

    def training_step(self, batch, _):
        loss = nn.functional.mse_loss(self.layer(batch[0]), batch[1])
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.hparams.rate)


def measure(seed):
    L.seed_everything(seed)
    x = torch.randn(64, 4)
    trainer = L.Trainer(max_epochs=2, log_every_n_steps=1)
    trainer.fit(Regression(RATE), DataLoader(TensorDataset(x, x.sum(1, True)), 16))
    best = Regression.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    return {"score": best.layer.weight.sum().item()}
