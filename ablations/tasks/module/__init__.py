"""A user's own LightningModule."""
