#include "runtime/support/fork_delay.h"

#include <pthread.h>

namespace ndk::rt {
namespace {

/// A fork that waits goes first, or threads that compile by turns would keep it waiting for ever.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

pthread_rwlock_t gate = kOpenGate;
thread_local int delays = 0;

// A thread cannot wait for itself. It forks under a delay only if the CUDA driver runs a program.
void beforeFork() {
  if (delays == 0) pthread_rwlock_wrlock(&gate);
}

void inParent() {
  if (delays == 0) pthread_rwlock_unlock(&gate);
}

void inChild() {
  gate = kOpenGate;
  if (delays > 0) pthread_rwlock_rdlock(&gate);
}

[[maybe_unused]] const int watching = pthread_atfork(beforeFork, inParent, inChild);

}  // namespace

ForkDelay::ForkDelay() {
  if (delays++ == 0) pthread_rwlock_rdlock(&gate);
}

ForkDelay::~ForkDelay() {
  if (--delays == 0) pthread_rwlock_unlock(&gate);
}

}  // namespace ndk::rt
