"""What the tasks that train a LightningModule share."""
