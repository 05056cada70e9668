task: recall
output_type: generate_until
dataset_path: json
dataset_kwargs: { data_files: { test: tasks/facts.jsonl } }
test_split: test
doc_to_text: text
doc_to_target: ' {{ choices[answer] }}'
generation_kwargs: { until: ['.', ',', "\n"], max_gen_toks: 12, do_sample: false }
metric_list: [{ metric: exact_match, aggregation: mean, higher_is_better: true }]
