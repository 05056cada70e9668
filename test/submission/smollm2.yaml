model_repo: HuggingFaceTB/SmolLM2-135M-Instruct
generation_params: { temperature: 0, max_output_tokens: 16 }
