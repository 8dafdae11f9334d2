#include "tools/python/extension/interruptible.h"

#include <pthread.h>

#include <csignal>
#include <optional>

namespace ndk::python {
namespace {

using Handler = void (*)(int);

unsigned long mainThread = 0;
rt::StopFlag sawCtrlC = false;
/// The first that `onCtrlC` replaced. It replaces no other, since that one might call it in turn.
std::atomic<Handler> pythonsHandler = nullptr;

bool isMainThread() { return PyThread_get_thread_ident() == mainThread; }

void onCtrlC(int number) {
  pythonsHandler.load()(number);
  sawCtrlC = true;
}

bool ctrlCRaises() {
  static const nb::handle module = nb::module_::import_("_signal").release();
  return module.attr("getsignal")(SIGINT).is(module.attr("default_int_handler"));
}

/// `signal.signal` removes the hook, so where it stands, Ctrl-C still raises `KeyboardInterrupt`.
bool hookCtrlC() {
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == onCtrlC) return true;
  const bool isPlain = (action.sa_flags & SA_SIGINFO) == 0 && action.sa_handler != SIG_DFL &&
                       action.sa_handler != SIG_IGN;
  if (!isPlain || !ctrlCRaises()) return false;
  if (pythonsHandler == nullptr) pythonsHandler = action.sa_handler;
  if (pythonsHandler != action.sa_handler) return false;
  action.sa_handler = onCtrlC;
  return sigaction(SIGINT, &action, nullptr) == 0;
}

}  // namespace

void Interruptible::beginWait() noexcept { thread_ = PyEval_SaveThread(); }

void Interruptible::endWait() noexcept { retakeLock(thread_); }

const rt::StopFlag* Interruptible::stopFlag() {
  if (!isMainThread() || !hookCtrlC()) return nullptr;
  sawCtrlC = false;
  if (PyErr_CheckSignals() < 0) throw nb::python_error();
  return &sawCtrlC;
}

void Interruptible::poll() {
  if (!isMainThread()) return;
  endWait();
  std::optional<nb::python_error> raised;
  if (PyErr_CheckSignals() < 0) raised.emplace();
  beginWait();
  wasInterrupted_ = raised.has_value();
  if (raised) throw std::move(*raised);
}

void findMainThread() {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  mainThread = nb::cast<unsigned long>(thread.attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { mainThread = PyThread_get_thread_ident(); });
}

}  // namespace ndk::python
