description: "Table 1: each layer type's cost and path length. No training."
computed: lightning_modules.paper.layer_costs:measure_layers
