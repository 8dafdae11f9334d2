#include "runtime/device/failure.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/descriptor/message.h"
#include "runtime/device/backend.h"

namespace ndk::rt {
namespace {

std::atomic<bool> expectingDeferred = false;
std::array<std::atomic<std::string*>, kFailureSlots> deferredOnHost;
std::atomic<std::uint64_t> slotsTaken = 0;
thread_local int ownSlot = -1;

/// Keeps the line's tabs, so that the caret lines up however they are shown.
std::string caretUnder(std::string_view line, int column) {
  std::string text;
  for (const char c : line) {
    if ((c & 0xC0) == 0x80) continue;
    if (std::ssize(text) + 1 >= column) break;
    text += c == '\t' ? '\t' : ' ';
  }
  return text + "^";
}

void printUnthrownFailures() {
  while (true) {
    try {
      synchronize();
      return;
    } catch (const BoundsError& error) {
      std::fprintf(stderr, "ndkernel: a deferred check failed, and was never reported:\n%s\n",
                   error.what());
    } catch (const DeviceError&) {
      return;  // The driver has shut down, and the records have gone with it.
    }
  }
}

void throwFailureIn(int slot, Stream stream) {
  if (deferredOnHost[slot].load(std::memory_order_relaxed) != nullptr) {
    const std::unique_ptr<std::string> message(deferredOnHost[slot].exchange(nullptr));
    if (message) throw BoundsError(*message);
  }
  Failure failure;
  if (cuda::takeDeferredFailure(slot, stream, failure)) throw BoundsError(describeFailure(failure));
}

}  // namespace

const SiteTable& lastingSiteTable(const SiteTable& table) {
  std::string key = table.file;
  for (const Site& site : table.sites) {
    key += join("\n", static_cast<int>(site.kind), " ", site.line, " ", site.column, " ", site.rank,
                " ", site.sourceLine, "\n", site.subject, "\n", site.file);
    for (const std::string& axis : site.axes) key += " " + axis;
  }
  static std::mutex mutex;
  static auto* const tables = new std::map<std::string, SiteTable>();
  const std::lock_guard lock(mutex);
  return tables->try_emplace(std::move(key), table).first->second;
}

std::string describeFailure(const std::string& file, const Site& site, Shape index, Shape shape,
                            Shape item) {
  std::string text =
      join(site.file.empty() ? file : site.file, ":", site.line, ":", site.column, ": error: ");
  if (site.kind != Site::Kind::Access) {
    text += site.subject;
  } else {
    text += join("index ", index.size() == 1 ? toString(index[0]) : toString(index),
                 " is out of range for ", quoted(site.subject), ", whose shape is ", shape,
                 " [out-of-bounds]");
  }
  if (!site.sourceLine.empty())
    text += join("\n", site.sourceLine, "\n", caretUnder(site.sourceLine, site.column));
  for (std::size_t k = 0; k < item.size() && item.size() == site.axes.size(); ++k)
    text += join(k == 0 ? "\nnote: at " : ", ", site.axes[k], " = ", item[k]);
  return text;
}

std::string describeFailure(const Failure& failure) {
  const auto& table = *reinterpret_cast<const SiteTable*>(failure.tag);
  const std::int64_t number = failure.site % Failure::kPerAxis,
                     axes = failure.site / Failure::kPerAxis;
  if (number < 0 || number >= std::ssize(table.sites) || axes < 0 || axes > kMaxRank) {
    return table.file + ": error: a check failed";
  }
  const Site& site = table.sites[number];
  std::vector<std::int64_t> index;
  std::vector<std::int64_t> shape;
  for (std::ptrdiff_t d = 0; d < site.rank; ++d) {
    index.push_back(failure.values[axes + 2 * d]);
    shape.push_back(failure.values[axes + 2 * d + 1]);
  }
  return describeFailure(table.file, site, index, shape, Shape(failure.values, axes));
}

void expectDeferredFailures() {
  if (expectingDeferred.load(std::memory_order_relaxed) || expectingDeferred.exchange(true)) return;
  std::atexit(printUnthrownFailures);
  pthread_atfork(nullptr, nullptr, [] {
    for (auto& kept : deferredOnHost) kept = nullptr;
  });
}

void deferFailure(std::string message) {
  expectDeferredFailures();
  auto* kept = new std::string(std::move(message));
  std::string* none = nullptr;
  if (!deferredOnHost[ownFailureSlot()].compare_exchange_strong(none, kept)) delete kept;
}

int ownFailureSlot() {
  if (ownSlot < 0) ownSlot = static_cast<int>(slotsTaken++ % kFailureSlots);
  return ownSlot;
}

void throwDeferredFailure(Stream stream) {
  if (expectingDeferred.load(std::memory_order_relaxed) && ownSlot >= 0)
    throwFailureIn(ownSlot, stream);
}

void throwAnyDeferredFailure() {
  throwDeferredFailure();
  const auto taken = static_cast<int>(std::min<std::uint64_t>(slotsTaken, kFailureSlots));
  for (int slot = 0; slot < taken; ++slot) throwFailureIn(slot, nullptr);
}

}  // namespace ndk::rt
