"""Getting runs trained: the coordinator, the worker and the engines between them."""
