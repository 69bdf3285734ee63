"""An ordinary LightningModule that knows nothing of ablate: a classifier of 8×8 digits.

The data is scikit-learn's copy of the UCI set of handwritten digits (Alpaydin and Kaynak 1998).
"""

import torch
from pytorch_lightning import LightningDataModule, LightningModule
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset, random_split


class Classifier(LightningModule):
    def __init__(self, hidden: int = 64, dropout: float = 0.0, lr: float = 1e-3) -> None:
        super().__init__()
        self.lr = lr
        self.layers = nn.Sequential(
            nn.Linear(64, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, 10)
        )

    def training_step(self, batch: list[Tensor]) -> Tensor:
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def validation_step(self, batch: list[Tensor]) -> None:
        self._score(batch, "val")

    def test_step(self, batch: list[Tensor]) -> None:
        self._score(batch, "test")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=self.lr)

    def _score(self, batch: list[Tensor], split: str) -> None:
        logits, labels = self.layers(batch[0]), batch[1]
        self.log(f"{split}_loss", nn.functional.cross_entropy(logits, labels))
        self.log(f"{split}_accuracy", (logits.argmax(-1) == labels).float().mean())


class Digits(LightningDataModule):
    def __init__(self, batch_size: int = 32) -> None:
        super().__init__()
        self.batch_size = batch_size
        pixels, labels = load_digits(return_X_y=True)
        data = TensorDataset(torch.tensor(pixels).float() / 16, torch.tensor(labels))
        # Its own generator, so that every seed gets the same split.
        self.parts = random_split(data, [0.6, 0.2, 0.2], torch.Generator().manual_seed(0))

    def train_dataloader(self) -> DataLoader:
        return DataLoader(self.parts[0], self.batch_size, shuffle=True)

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.parts[1], 512)

    def test_dataloader(self) -> DataLoader:
        return DataLoader(self.parts[2], 512)
