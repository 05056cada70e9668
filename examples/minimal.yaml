# slipway submit -f examples/minimal.yaml
model_repo: HuggingFaceTB/SmolLM2-135M-Instruct
