#include "compiler/driver/compilation.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "compiler/analysis/safety/nests.h"
#include "compiler/analysis/safety/races.h"
#include "compiler/driver/import_reader.h"
#include "compiler/driver/instance.h"
#include "runtime/support/fork_delay.h"

namespace ndk::driver {
namespace {

constexpr std::size_t kMostWarnings = 50;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Takes what comes before the first `separator` off `text`, and that too.
std::string_view takeUntil(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

middle::Tuning parseTuning(std::string_view text) {
  middle::Tuning tuning;
  while (!text.empty()) {
    std::string_view value = takeUntil(text, ',');
    const std::string name(takeUntil(value, '='));
    const auto [end, error] = std::from_chars(value.begin(), value.end(), tuning[name]);
    if (error != std::errc() || end != value.end()) {
      throw ArgumentError(
          fmt::format("NDK_TUNE must give `{}` an integer, as in {}=1", name, name));
    }
  }
  return tuning;
}

void append(Diagnostics& diagnostics, const Diagnostic& one) {
  diagnostics.warning(one.name, {}, {}) = one;
}

/// Reads from `files`, unless that is empty: then it reads from the disk, into `files`.
syntax::FileReader readerFor(std::vector<syntax::ImportedFile>& files) {
  return [&files, opens = files.empty()](const std::string& path) {
    const auto known = std::ranges::find(files, path, &syntax::ImportedFile::path);
    if (known != files.end()) return *known;
    if (!opens) throw std::runtime_error("it was not stored with the kernel");
    return files.emplace_back(readImport(path));
  };
}

bool isPastLimit(const Diagnostics& diagnostics) {
  return std::ranges::count(diagnostics.all(), "limit", &Diagnostic::name) > 0;
}

/// Keeps the callees' serial axes. An accumulation converts its operand first, so an update that
/// could be plain becomes one only to end a race of its own.
std::optional<ir::Kernel> lowerWritten(const sema::CheckedFile& file, std::size_t kernel,
                                       const sema::Instance& instance, Diagnostics& diagnostics) {
  sema::Companions companions;
  std::optional<ir::Kernel> plain = sema::lower(file, kernel, instance, diagnostics, &companions);
  if (!plain) return plain;
  SourceOffsets serial;
  for (ir::Kernel& callee : companions.callees)
    serial.merge(safety::serialAxisOffsets(std::move(callee), *file.source));
  safety::keepSerialAxes(serial, *plain);

  SourceOffsets& updates = companions.plainUpdates;
  if (updates.empty()) return plain;
  const safety::Races races = safety::findRaces(*plain, *file.source);
  std::erase_if(updates, [&](std::uint32_t target) { return !races.targets.contains(target); });
  if (updates.empty()) return plain;
  std::optional<ir::Kernel> other = sema::lowerAccumulating(file, kernel, instance, updates);
  if (!other) return plain;
  safety::keepSerialAxes(serial, *other);
  return safety::findRaces(*other, *file.source).areFewerThan(races) ? std::move(other)
                                                                     : std::move(plain);
}

}  // namespace

Compilation::Compilation(std::string fileName, std::string text, Options options)
    : options_(std::move(options)),
      runner_(environment("NDK_VERIFY") == "1", options_.trace),
      tuning_(parseTuning(environment("NDK_TUNE"))) {
  if (const auto id = options_.useDiskCache ? buildId() : std::nullopt) {
    cache_ = DiskCache::fromEnvironment();
    buildId_ = *id;
  }
  const auto source = std::make_shared<SourceFile>(std::move(fileName), std::move(text));
  file_.source = source;
  Diagnostics diagnostics;
  if (!syntax::addImports(*source, readerFor(options_.imports), diagnostics)) fail(diagnostics);
  std::optional<sema::CheckedFile> checked;
  runner_.time("(parse and check)", [&] { checked = sema::check(file_.source, diagnostics); });
  if (!checked) fail(diagnostics);
  file_ = std::move(*checked);
  checkAxes();

  addWarnings(renderWarnings(diagnostics));
  bool passed = true;
  for (std::size_t kernel = 0; kernel < file_.kernels.size(); ++kernel) {
    if (isConcrete(file_.kernels[kernel])) passed &= tryCheck(kernel, {}, diagnostics);
    if (!passed && isPastLimit(diagnostics)) break;
  }
  if (!passed) fail(diagnostics);
}

void Compilation::checkAxes() const {
  for (const sema::KernelInfo& kernel : file_.kernels) {
    const std::size_t count = kernel.signature.axes.size();
    if (options_.axes.empty() || options_.axes.size() == count) continue;
    throw ArgumentError(fmt::format("`axes` marks {} axes, but `{}` has {}", options_.axes.size(),
                                    kernel.signature.name, count));
  }
}

const Compilation::Derived* Compilation::derivedAt(std::size_t kernel) const {
  if (kernel < file_.kernels.size()) return nullptr;
  const rt::ForkDelay delay;
  const std::lock_guard lock(mutex_);
  return &derived_.at(kernel - file_.kernels.size());
}

const sema::KernelInfo& Compilation::info(std::size_t kernel) const {
  const Derived* derived = derivedAt(kernel);
  return derived != nullptr ? derived->info : file_.kernels[kernel];
}

std::size_t Compilation::derive(std::size_t kernel, const derivative::Request& request) {
  Derived derived{kernel, request, info(kernel)};
  derived.info.signature = signatureOf(derived.info.signature, request);
  const rt::ForkDelay delay;
  const std::lock_guard lock(mutex_);
  derived_.push_back(std::move(derived));
  return file_.kernels.size() + derived_.size() - 1;
}

std::size_t Compilation::rootOf(std::size_t kernel) const {
  const Derived* derived = derivedAt(kernel);
  return derived != nullptr ? rootOf(derived->original) : kernel;
}

std::string Compilation::keyOf(std::size_t kernel) const {
  const Derived* derived = derivedAt(kernel);
  if (derived == nullptr) return std::to_string(kernel);
  const auto& [mode, inputs, outputs] = derived->request;
  return fmt::format("{} {}({}; {})", keyOf(derived->original), static_cast<int>(mode),
                     fmt::join(inputs, ","), fmt::join(outputs, ","));
}

std::string Compilation::cacheKey(std::size_t kernel, const sema::Instance& instance) const {
  if (!cache_.isOn()) return {};
  std::string key = buildId_;
  const auto add = [&](std::string_view part) { key += fmt::format("\n{}:{}", part.size(), part); };
  for (const SourceFile::File& file : source().files()) {
    add(file.name);
    add(source().textOf(file.range));
    add(fmt::format("{}", fmt::join(file.visible, " ")));
  }
  add(fmt::format("{} {}", keyOf(kernel), describe(info(kernel), instance)));
  for (const bool parallel : options_.axes) add(parallel ? "parallel" : "serial");
  for (const auto& [name, value] : tuning_) add(fmt::format("{}={}", name, value));
  return key + '\n';
}

std::optional<ir::Kernel> Compilation::lower(std::size_t kernel, const sema::Instance& instance,
                                             bool isLast, Diagnostics& diagnostics) const {
  std::optional<ir::Kernel> lowered;
  if (const Derived* derived = derivedAt(kernel)) {
    lowered = lower(derived->original, instance,
                    isLast && derived->request.mode == derivative::Mode::Batch, diagnostics);
    if (!lowered) return std::nullopt;
    middle::differentiate(runner_,
                          {info(derived->original).signature, derived->info.signature,
                           derived->request, isLast, derived->info.range, source(), diagnostics},
                          *lowered);
    return diagnostics.hasErrors() ? std::nullopt : std::move(lowered);
  }
  sema::Instance marked = instance;
  for (const bool parallel : options_.axes) {
    marked.markings.push_back(parallel ? ir::Marking::Parallel : ir::Marking::Serial);
  }
  runner_.time("(lower to IR)",
               [&] { lowered = lowerWritten(file_, kernel, marked, diagnostics); });
  return lowered;
}

std::optional<Analysed> Compilation::tryAnalyse(std::size_t kernel, const sema::Instance& instance,
                                                Diagnostics& diagnostics) const {
  std::optional<ir::Kernel> lowered = lower(kernel, instance, true, diagnostics);
  if (!lowered) return std::nullopt;
  safety::Facts facts = middle::checkKernel(runner_, *lowered, source(), diagnostics);
  if (diagnostics.hasErrors()) return std::nullopt;
  return Analysed{kernel, instance, std::move(*lowered), std::move(facts)};
}

bool Compilation::tryCheck(std::size_t kernel, const sema::Instance& instance,
                           Diagnostics& errors) {
  if (const std::lock_guard lock(mutex_); checked_.contains({kernel, instance})) return true;
  const Derived* derived = derivedAt(kernel);
  if (derived != nullptr && !tryCheck(rootOf(kernel), instance, errors)) return false;

  const std::string key = cacheKey(kernel, instance) + (options_.colour ? "coloured" : "plain");
  std::optional<Analysed> analysed;
  std::vector<std::string> warnings = cache_.find(key);
  if (warnings.empty()) {
    Diagnostics diagnostics;
    analysed = tryAnalyse(kernel, instance, diagnostics);
    for (const Diagnostic& one : diagnostics.all()) append(errors, one);
    if (!analysed) return false;
    // The original has given whatever warnings the source deserves.
    cache_.add(key, warnings.emplace_back(derived != nullptr ? "" : renderWarnings(diagnostics)));
  }
  addWarnings(warnings.front());
  const std::lock_guard lock(mutex_);
  checked_.try_emplace({kernel, instance}, std::move(analysed));
  return true;
}

void Compilation::check(std::size_t kernel, const sema::Instance& instance) {
  Diagnostics diagnostics;
  if (!tryCheck(kernel, instance, diagnostics)) failInstance(diagnostics, kernel, instance);
}

Analysed Compilation::analyse(std::size_t kernel, const sema::Instance& instance) {
  check(kernel, instance);
  std::optional<Analysed> analysed;
  {
    const std::lock_guard lock(mutex_);
    analysed = std::exchange(checked_.at({kernel, instance}), std::nullopt);
  }
  Diagnostics diagnostics;
  if (!analysed) analysed = tryAnalyse(kernel, instance, diagnostics);
  if (!analysed) failInstance(diagnostics, kernel, instance);
  return std::move(*analysed);
}

sema::Instance Compilation::findPlausibleInstance(std::size_t kernel) {
  const std::vector<sema::Instance> instances = plausibleInstances(info(kernel));
  Diagnostics first;
  int pastLimit = 0;
  for (sema::Instance instance : instances) {
    // Only smaller sizes can get under a limit.
    if (pastLimit > 0) std::ranges::fill(instance.statics, 1);
    Diagnostics later;
    Diagnostics& errors = first.hasErrors() ? later : first;
    if (tryCheck(kernel, instance, errors)) return instance;
    if (isPastLimit(errors) && ++pastLimit == 2) break;
  }
  failInstance(first, kernel, instances.front());
}

std::string Compilation::symbolOf(std::size_t kernel) const {
  std::string symbol = "ndk_" + info(kernel).signature.name;
  std::ranges::replace_if(
      symbol, [](unsigned char c) { return c >= 0x80 || std::isalnum(c) == 0; }, '_');
  return symbol;
}

middle::Request Compilation::requestFor(const Analysed& analysed,
                                        const middle::TargetInfo& target) const {
  return {.kernel = analysed.kernel,
          .facts = analysed.facts,
          .file = source(),
          .target = target,
          .guards = guardsFor(info(analysed.index), analysed.instance, *analysed.kernel.context),
          .symbolPrefix = symbolOf(analysed.index),
          .tuning = tuning_};
}

void Compilation::fail(const Diagnostics& diagnostics, const std::string& note) const {
  std::string text = diagnostics.render(source(), options_.colour) + note;
  if (text.ends_with('\n')) text.pop_back();
  if (isPastLimit(diagnostics)) throw LimitError(text);
  throw CompileError(text);
}

void Compilation::failInstance(const Diagnostics& diagnostics, std::size_t kernel,
                               const sema::Instance& instance) const {
  const sema::KernelInfo& own = info(kernel);
  if (isConcrete(own)) fail(diagnostics);
  fail(diagnostics, fmt::format("{}: note: in `{}` with {}", source().name(), own.signature.name,
                                describe(own, instance)));
}

std::string Compilation::renderWarnings(const Diagnostics& diagnostics) const {
  std::multimap<std::uint32_t, const Diagnostic*> inOrder;
  for (const Diagnostic& one : diagnostics.all()) inOrder.emplace(one.range.begin, &one);
  std::string rendered;
  std::size_t shown = 0;
  for (const auto& [position, warning] : inOrder) {
    if (shown++ == kMostWarnings) break;
    Diagnostics single;
    append(single, *warning);
    rendered += single.render(source(), options_.colour);
    rendered.back() = '\0';
  }
  return rendered;
}

void Compilation::addWarnings(std::string_view rendered) {
  const std::lock_guard lock(mutex_);
  while (!rendered.empty()) {
    const auto [warning, isNew] = seenWarnings_.emplace(takeUntil(rendered, '\0'));
    if (isNew) newWarnings_.push_back(*warning);
  }
  hasNewWarnings_ = !newWarnings_.empty();
}

std::vector<std::string> Compilation::takeWarnings() {
  if (!hasNewWarnings_) return {};
  const rt::ForkDelay delay;
  const std::lock_guard lock(mutex_);
  hasNewWarnings_ = false;
  return std::exchange(newWarnings_, {});
}

}  // namespace ndk::driver
