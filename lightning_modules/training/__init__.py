"""What our models' trainings share: the recipe, the loss and the costs."""
