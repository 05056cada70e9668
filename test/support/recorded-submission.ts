/** The settings of a submission to the original system, from its public record. */
export const RECORDED = {
  reward_model: 'default',
  generation_params: {
    temperature: 1,
    top_p: 1,
    min_p: 0,
    top_k: 80,
    presence_penalty: 0,
    frequency_penalty: 0,
    stopping_words: ['</s>', 'User:', '\n', 'You:'],
    max_input_tokens: 2048,
    best_of: 8,
    max_output_tokens: 64,
  },
  formatter: {
    memory_template: "{bot_name}'s Persona: {memory}\n####\n",
    prompt_template: '',
    bot_template: '{bot_name}: {message}\n',
    user_template: '{user_name}: {message}\n',
    response_template: '####\n{bot_name}:',
    truncate_by_message: true,
  },
};
