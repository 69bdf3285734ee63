"""The translator: its batches, LightningModule, search and scoring."""
