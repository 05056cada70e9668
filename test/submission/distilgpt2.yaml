# A base model, so the formatter passes the text through for it to continue.
model_repo: distilbert/distilgpt2
generation_params: { temperature: 0, max_output_tokens: 8 }
formatter:
  memory_template: ''
  prompt_template: ''
  bot_template: '{message}'
  user_template: '{message}'
  response_template: ''
