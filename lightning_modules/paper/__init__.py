"""The parts of the paper that are measured without a study of trainings."""
