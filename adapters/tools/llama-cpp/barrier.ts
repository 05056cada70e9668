import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/**
 * ggml's threads meet hundreds of times for each token. Built without OpenMP, as these libraries are, they spin until
 * the last arrives, so one that another program has pushed off its core has all the others burn their turns. This
 * barrier sleeps instead. On Linux a function that the program exports takes the place of a library's.
 */
const SOURCE = `
#include <atomic>
#include <chrono>
#include <climits>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "ggml.h"

using namespace std::chrono_literals;
using std::atomic_bool;
using std::atomic_int;
using ggml_mutex_t = pthread_mutex_t;
using ggml_cond_t = pthread_cond_t;
#define GGML_CACHE_ALIGN __attribute__((aligned(GGML_CACHE_LINE)))
#include "threadpool.inc"

extern "C" void ggml_barrier(ggml_threadpool * pool) {
  static atomic_int sleepers;
  static std::atomic<std::chrono::steady_clock::time_point> crowded_until{};
  const auto now = std::chrono::steady_clock::now;

  const int threads = pool->n_graph.load(std::memory_order_relaxed) & GGML_THREADPOOL_N_THREADS_MASK;
  if (threads == 1) return;
  atomic_int & passed = pool->n_barrier_passed;
  const int round = passed;
  if (++pool->n_barrier == threads) {
    pool->n_barrier = 0;
    ++passed;
    if (sleepers > 0) syscall(SYS_futex, &passed, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
    return;
  }

  // Waking costs time too, so it sleeps early only after a wait so long that a thread must have lost its core.
  const auto began = now();
  const auto spin_until = began + (began < crowded_until.load() ? 10us : 200us);
  while (passed == round && now() < spin_until) {}
  if (passed != round) return;
  ++sleepers;
  while (passed == round) syscall(SYS_futex, &passed, FUTEX_WAIT_PRIVATE, round, nullptr, nullptr, 0);
  --sleepers;
  if (now() - began > 1ms) crowded_until = now() + 1s;
}
`;

const FROM_GGML = [
  /^#define GGML_CACHE_LINE .*/m,
  /^#define GGML_THREADPOOL_N_THREADS_MASK .*/m,
  /^struct ggml_threadpool \{[^]*?^\};/m,
];

/** Writes the barrier into llama.cpp's source, with the pool's layout as that has it. Returns the file's name. */
export async function writeBarrier(source: string): Promise<string> {
  const ggml = await readFile(join(source, 'ggml/src/ggml-cpu/ggml-cpu.c'), 'utf8');
  await writeFile(join(source, 'threadpool.inc'), FROM_GGML.map((pattern) => `${pattern.exec(ggml)?.[0]}\n`).join(''));
  await writeFile(join(source, 'barrier.cpp'), SOURCE);
  return 'barrier.cpp';
}
