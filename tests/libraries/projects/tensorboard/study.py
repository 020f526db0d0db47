from torch.utils.tensorboard import SummaryWriter

RATE = 0.1


def measure(seed):
    writer = SummaryWriter()
    writer.add_scalar("score", seed + RATE, 0)
    writer.close()
    return {"score": seed + RATE}
