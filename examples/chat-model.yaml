# An instruction-tuned model with its own chat template, and its own sampling settings.
model_repo: HuggingFaceTB/SmolLM2-135M-Instruct
model_name: my-first
quantization: q8_0
formatter: chat_template # or pygmalion, vicuna, chatml
generation_params:
  temperature: 0.7
  top_p: 0.9
  top_k: 40
  max_input_tokens: 256
  max_output_tokens: 48
labels:
  run: sft-0412
  team: dialogue
