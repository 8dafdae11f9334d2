#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include <deque>
#include "compiler/driver/disk_cache.h"
#include "compiler/driver/module.h"
#include "compiler/pipeline/passes.h"
#include "compiler/sema/frontend.h"
#include "ndk/error.h"

namespace ndk::driver {

/// A source is past a limit. Finding that out can take a second, so nothing more is checked.
class LimitError : public CompileError {
 public:
  using CompileError::CompileError;
};

/// One instance of a kernel, ready to be lowered. It is for one thread, and for one variant, so
/// that no variant's code depends on those that were compiled before it.
struct Analysed {
  std::size_t index = 0;  ///< Of the kernel, in its file.
  sema::Instance instance;
  ir::Kernel kernel;
  safety::Facts facts;
};

/// The phases from a source to its checked kernels. Threads may share one. Its functions recurse as
/// deeply as the source nests, so they belong `onLargeStack`.
class Compilation {
 public:
  /// Checks the source, and analyses each kernel that has only one instance.
  Compilation(std::string fileName, std::string text, Options options);

  const sema::CheckedFile& checked() const { return file_; }
  /// Kernels are numbered as in the file, and derivatives after them.
  const sema::KernelInfo& info(std::size_t kernel) const;
  /// The number of that derivative. Whether it can be made shows when it is analysed.
  std::size_t derive(std::size_t kernel, const derivative::Request& request);
  const SourceFile& source() const { return *file_.source; }
  /// Its `imports` are the files that were read.
  const Options& options() const { return options_; }
  const DiskCache& cache() const { return cache_; }
  /// Holds everything that shapes an instance's code, but for the target.
  std::string cacheKey(std::size_t kernel, const sema::Instance& instance) const;

  /// These three throw `CompileError`, and leave warnings for `takeWarnings`.
  Analysed analyse(std::size_t kernel, const sema::Instance& instance);
  /// Skips the work if the disk cache knows its outcome.
  void check(std::size_t kernel, const sema::Instance& instance);
  /// Finds an instance that compiles; the error is that of the likeliest.
  sema::Instance findPlausibleInstance(std::size_t kernel);

  /// A C identifier that starts the names of a kernel's functions, which profilers show.
  std::string symbolOf(std::size_t kernel) const;
  /// A request for the general variant, which the caller may narrow.
  middle::Request requestFor(const Analysed& analysed, const middle::TargetInfo& target) const;
  const middle::Runner& runner() const { return runner_; }

  std::vector<std::string> takeWarnings();

 private:
  using InstanceKey = std::pair<std::size_t, sema::Instance>;

  struct Derived {
    std::size_t original;
    derivative::Request request;
    sema::KernelInfo info;
  };

  /// Null for a kernel of the file.
  const Derived* derivedAt(std::size_t kernel) const;
  std::size_t rootOf(std::size_t kernel) const;
  /// Tells the kernel from the others, whatever the order in which they were derived.
  std::string keyOf(std::size_t kernel) const;
  std::optional<ir::Kernel> lower(std::size_t kernel, const sema::Instance& instance, bool isLast,
                                  Diagnostics& diagnostics) const;
  std::optional<Analysed> tryAnalyse(std::size_t kernel, const sema::Instance& instance,
                                     Diagnostics& diagnostics) const;
  bool tryCheck(std::size_t kernel, const sema::Instance& instance, Diagnostics& errors);
  [[noreturn]] void fail(const Diagnostics& diagnostics, const std::string& note = {}) const;
  [[noreturn]] void failInstance(const Diagnostics& diagnostics, std::size_t kernel,
                                 const sema::Instance& instance) const;
  void checkAxes() const;
  /// Each warning, followed by a zero byte.
  std::string renderWarnings(const Diagnostics& diagnostics) const;
  void addWarnings(std::string_view rendered);

  Options options_;
  middle::Runner runner_;
  middle::Tuning tuning_;
  DiskCache cache_;
  std::string buildId_;
  sema::CheckedFile file_;

  mutable std::mutex mutex_;  ///< Guards the rest.
  std::deque<Derived> derived_;
  /// The instances that have passed, each with its analysis until a variant takes that.
  std::map<InstanceKey, std::optional<Analysed>> checked_;
  std::set<std::string, std::less<>> seenWarnings_;
  std::vector<std::string> newWarnings_;
  std::atomic<bool> hasNewWarnings_ = false;
};

}  // namespace ndk::driver
