#include "compiler/interp/simulator.h"

#include <algorithm>
#include <cstdio>
#include <deque>
#include <memory>
#include <numeric>

#include "compiler/interp/effects.h"
#include "compiler/interp/elements.h"
#include "compiler/interp/matrix_unit.h"
#include "compiler/interp/race_detector.h"
#include "compiler/support/invariant.h"

namespace ndk::interp {
namespace {

using ir::Space;
using ir::StmtKind;
using WordKind = rt::Word::Kind;

constexpr std::size_t kWarpSize = 32;
/// An `Address` has the number of an array above these bits, which hold a signed offset in bytes.
constexpr int kOffsetBits = 48;

struct Memory {
  std::string name;
  ir::Type type = ir::Type::Float32;
  Space space = Space::Parameter;
  bool readOnly = false;
  std::vector<std::byte> storage;  ///< Unless an argument points to it. Locals: thread by thread.
  std::byte* base = nullptr;
  std::int64_t low = 0;  ///< The offsets `[low, high)`, in bytes, are the array's.
  std::int64_t high = 0;
  RaceDetector races;
};

struct Argument {
  WordKind kind = WordKind::Size;
  ir::ArrayId array = ir::ArrayId::None;
  std::optional<Value> value;  ///< If the body reads it.
};

/// What every launch of a function shares.
struct Simulation {
  std::string name;
  Program program;
  std::vector<Memory> arrays;
  std::vector<Argument> arguments;
  std::optional<Value> threadIndex;
  std::array<std::optional<Value>, 3> blockIndex;
  std::optional<Value> iteration;  ///< Set for a resident grid.
  std::size_t threads = 1;
  /// How many threads exist at once. Those that never wait for each other take turns in one set of
  /// registers.
  std::size_t liveThreads = 1;
  bool prints = false;
  bool movesTiles = false;
  SimulatorOptions options;

  /// Which of `count` blocks, warps or threads has turn `turn`.
  template <class Number>
  Number inTurn(Number turn, Number count) const {
    return options.runsBackwards ? count - 1 - turn : turn;
  }
};

bool has(const Program& program, StmtKind kind) {
  return std::ranges::count(program.effects, kind, &Effect::kind) != 0;
}

Memory describe(const ir::Array& array, std::size_t liveThreads) {
  Memory memory = {array.name, array.type, array.space, array.space == Space::Constant};
  if (array.space == Space::Parameter || array.space == Space::Temporary) return memory;
  memory.storage = storageFor(array);
  memory.high = std::ssize(memory.storage);
  if (array.space == Space::Local) memory.storage.resize(memory.storage.size() * liveThreads);
  if (array.space == Space::Shared) memory.races = RaceDetector(elementCount(array));
  return memory;
}

Simulation prepare(const ir::Function& function, SimulatorOptions options) {
  Translation translation = translate(function.body, Stage::Function);
  Simulation simulation = {function.name, std::move(translation.program)};
  const Program& program = simulation.program;
  simulation.options = options;
  simulation.threads = static_cast<std::size_t>(function.threads);
  if (function.iteration) simulation.iteration = {translation.places.at(function.iteration)};
  if (has(program, StmtKind::Barrier) || std::ranges::any_of(program.effects, &Effect::isOfWarp) ||
      function.iteration) {
    simulation.liveThreads = simulation.threads;
  }
  simulation.movesTiles = has(program, StmtKind::AwaitCopies);
  simulation.prints = has(program, StmtKind::Print);
  for (const ir::Array& array : function.arrays) {
    simulation.arrays.push_back(describe(array, simulation.liveThreads));
  }
  for (const ir::Argument& argument : function.arguments) {
    simulation.arguments.push_back({argument.kind, argument.array});
    if (argument.readOnly && argument.array != ir::ArrayId::None) {
      simulation.arrays[static_cast<std::size_t>(argument.array)].readOnly = true;
    }
  }
  for (const ir::Expr leaf : translation.inputs) {
    const Value value = {translation.places.at(leaf), leaf.type()};
    if (leaf.op() == ir::Op::ThreadIndex) {
      simulation.threadIndex = value;
    } else if (leaf.op() == ir::Op::BlockIndex) {
      simulation.blockIndex.at(leaf.tag()) = value;
    } else {
      const auto found = std::ranges::find(function.arguments, leaf, &ir::Argument::variable);
      invariant(found != function.arguments.end(), "a function reads a value that it is not given");
      simulation.arguments[found - function.arguments.begin()].value = value;
    }
  }
  return simulation;
}

/// Runs one block at a time.
class Processor final : public Host {
 public:
  Processor(const Simulation& simulation, const std::uint64_t* words, const rt::StopFlag& stop,
            WriteRaceDetector& writeRaces, GridRaceDetector* gridRaces = nullptr)
      : Host(stop),
        simulation_(simulation),
        arrays_(simulation.arrays),
        writeRaces_(writeRaces),
        gridRaces_(gridRaces) {
    for (Memory& memory : arrays_) memory.base = memory.storage.data();
    Thread first(simulation.program);
    const std::uint64_t* span = words + simulation.arguments.size();
    for (const Argument& argument : simulation.arguments) {
      const std::uint64_t word = *words++;
      if (argument.kind == WordKind::Array || argument.kind == WordKind::Temporary) {
        Memory& memory = arrays_[static_cast<std::size_t>(argument.array)];
        memory.base = addressIn<std::byte>(word);
        memory.low = static_cast<std::int64_t>(*span++);
        memory.high = static_cast<std::int64_t>(*span++);
      }
      if (argument.kind == WordKind::Latch) sink_.latch = addressIn<rt::Latch>(word);
      if (argument.kind == WordKind::Tag) sink_.tag = word;
      if (argument.value) first.set(*argument.value, {fromLowBits(word, argument.value->type)});
    }
    threads_.assign(simulation.liveThreads, first);
  }

  void runBlock(const std::array<std::int64_t, 3>& block) {
    startBlock(block);
    if (threads_.size() == simulation_.threads) {
      runToGridBarrier();
      return;
    }
    for (std::size_t turn = 0; turn < simulation_.threads; ++turn) {
      current_ = simulation_.inTurn(turn, simulation_.threads);
      start(threads_[0], current_);
      resume(simulation_.program, threads_[0], *this);
    }
  }

  void startBlock(const std::array<std::int64_t, 3>& block) {
    block_ = block;
    time_.blockStart = ++time_.phase;
    if (simulation_.movesTiles) matrixUnit_.startBlock(threads_.size());
    for (std::size_t t = 0; t < threads_.size(); ++t) start(threads_[t], t);
  }

  /// Gives the one that every thread has reached, or null if they have all ended.
  const Effect* runToGridBarrier() {
    for (;;) {
      const Effect* barrier = runToBarrier();
      ++time_.phase;
      ++blockBarriers_;
      if (barrier == nullptr || barrier->kind == StmtKind::GridBarrier) return barrier;
    }
  }

  bool anyThreadHas(Value flag) const {
    return std::ranges::any_of(threads_,
                               [&](const Thread& thread) { return thread.integer(flag) != 0; });
  }

  void setInAllThreads(Value flag, bool value) {
    for (Thread& thread : threads_) thread.set(flag, {value ? 1U : 0U});
  }

 private:
  [[noreturn]] void fault(const std::string& what) const {
    throw InternalError(what + ", in thread " + std::to_string(current_) + " of block (" +
                        std::to_string(block_[0]) + ", " + std::to_string(block_[1]) + ", " +
                        std::to_string(block_[2]) + ") of " + simulation_.name);
  }

  // Threads.

  void start(Thread& thread, std::size_t index) const {
    thread.next = simulation_.program.start;
    if (simulation_.threadIndex) thread.set(*simulation_.threadIndex, {index});
    for (std::size_t d = 0; d < block_.size(); ++d) {
      if (const auto& value = simulation_.blockIndex[d]) {
        thread.set(*value, {static_cast<std::uint64_t>(block_[d])});
      }
    }
  }

  /// Gives the barrier that every thread has reached, or null if they have all ended.
  const Effect* runToBarrier() {
    std::vector<const Effect*> stops((threads_.size() + kWarpSize - 1) / kWarpSize);
    for (std::size_t turn = 0; turn < stops.size(); ++turn) {
      const std::size_t warp = simulation_.inTurn(turn, stops.size());
      stops[warp] = runWarp(warp * kWarpSize);
    }
    for (std::size_t warp = 0; warp < stops.size(); ++warp) {
      while (!mustStop() && isOfGroup(stops[warp])) passGroupBarrier(stops, warp);
    }
    if (mustStop()) return nullptr;
    if (std::ranges::count(stops, stops[0]) != std::ssize(stops)) fault("a divergent barrier");
    return stops[0];
  }

  static bool isOfGroup(const Effect* stop) {
    return stop != nullptr && stop->kind == StmtKind::Barrier && !stop->operands.empty();
  }

  /// Runs the group that starts with warp `first` on to its next stop.
  void passGroupBarrier(std::vector<const Effect*>& stops, std::size_t first) {
    const Effect* barrier = stops[first];
    const Thread& leader = threads_[first * kWarpSize];
    const auto threads = static_cast<std::size_t>(leader.integer(barrier->operands[1]));
    const auto group = static_cast<std::size_t>(leader.integer(barrier->operands[0]));
    const std::size_t end = first + threads / kWarpSize;
    if (group * threads != first * kWarpSize || threads % kWarpSize != 0 || end > stops.size())
      fault("a divergent barrier");
    ++time_.phase;
    for (std::size_t warp = first; warp < end; ++warp) {
      if (stops[warp] != barrier && !mustStop()) fault("a divergent barrier");
      stops[warp] = runWarp(warp * kWarpSize);
    }
  }

  const Effect* runWarp(std::size_t first) {
    const std::size_t end = std::min(first + kWarpSize, threads_.size());
    const auto isOfWarp = [](const Effect* stop) { return stop != nullptr && stop->isOfWarp; };
    for (;;) {
      const Effect* stop = nullptr;
      for (std::size_t turn = 0; turn < end - first; ++turn) {
        current_ = first + simulation_.inTurn(turn, end - first);
        const Effect* own = resume(simulation_.program, threads_[current_], *this);
        if (mustStop()) return nullptr;
        if (turn != 0 && own != stop) {
          fault(isOfWarp(own) || isOfWarp(stop) ? "a divergent shuffle" : "a divergent barrier");
        }
        stop = own;
      }
      if (!isOfWarp(stop)) return stop;
      if (end - first != kWarpSize) fault("a shuffle in a partial warp");
      performInWarp(*stop, first);
    }
  }

  void performInWarp(const Effect& effect, std::size_t first) {
    const std::span warp = std::span(threads_).subspan(first, kWarpSize);
    if (effect.kind == StmtKind::Shuffle) return shuffle(effect, warp);
    if (effect.kind != StmtKind::LoadMatrix)
      return matrixUnit_.multiply(effect, warp, first / kWarpSize);
    std::vector<std::uint64_t> rows;
    for (const Thread& thread : warp) rows.push_back(addressOf(effect, thread));
    matrixUnit_.loadMatrix(effect, warp, rows);
  }

  /// As the hardware does, takes a lane modulo the warp's size.
  static void shuffle(const Effect& effect, std::span<Thread> warp) {
    for (Thread& thread : warp) {
      const Thread& source = warp[thread.get(effect.operands[1]).real % kWarpSize];
      thread.set(effect.results[0], source.get(effect.operands[0]));
    }
  }

  // Effects.

  bool hasFailed() const override { return sink_.hasFailed(); }

  void perform(const Effect& effect, Thread& thread) override {
    if (effect.kind == StmtKind::Print) return print(effect, thread);
    if (effect.kind == StmtKind::Report) return report(effect, thread);
    if (effect.kind == StmtKind::Assert || effect.kind == StmtKind::Accumulate) {
      fault("a statement that was not lowered");
    }
    if (effect.kind == StmtKind::Swap)
      return std::swap(holderOf(effect.array), holderOf(effect.otherArray));
    if (effect.kind == StmtKind::AwaitCopies)
      return matrixUnit_.awaitCopies(thread.get(effect.operands[0]).real, threadNumber());
    if (effect.kind == StmtKind::CopyAsync) return startCopy(effect, thread);
    Memory& memory = arrays_[numberOf(effect.array)];
    const std::int64_t own =
        memory.space == Space::Local ? (&thread - threads_.data()) * memory.high : 0;
    if (effect.kind == StmtKind::Allocate) {
      // With every bit set, a float is a NaN.
      std::fill_n(memory.base + own, memory.high, effect.isZeroed ? std::byte{0} : std::byte{0xff});
      return;
    }
    const std::int64_t offset = thread.integer(effect.indices[0]);
    const bool isAddress = effect.kind == StmtKind::Address;
    const bool exists =
        offset >= memory.low / sizeOf(memory.type) && offset < memory.high / sizeOf(memory.type);
    if (isAddress) thread.set(effect.results[0], {addressOf(effect, thread)});
    if (isAddress && !exists) return;
    std::byte* element =
        isAddress ? memory.base + offset * sizeOf(memory.type)
                  : reach(memory, offset, elementsOf(effect), effect.kind, threadNumber());
    bool races = gridRaces_ != nullptr && racesInGrid(effect, thread, memory, element);
    if (isWatched(effect, memory)) {
      races |= writeRaces(effect, thread, memory.type, element);
    } else if (!isAddress) {
      access(effect, thread, element + own, memory.type);
    }
    if (races)
      fault("a race in global memory at offset " + std::to_string(offset) + " of '" + memory.name +
            "'");
  }

  void startCopy(const Effect& effect, Thread& thread) {
    const Memory& source = arrays_[thread.get(effect.operands[0]).real >> kOffsetBits];
    if (source.space == Space::Shared || source.space == Space::Local)
      fault("an asynchronous copy from outside global memory, of '" + source.name + "'");
    matrixUnit_.copy(effect, thread, threadNumber(), addressOf(effect, thread));
  }

  bool isWatched(const Effect& effect, const Memory& memory) const {
    return simulation_.options.watchesWrites &&
           (effect.kind == StmtKind::Store || effect.kind == StmtKind::Atomic) &&
           (memory.space == Space::Parameter || memory.space == Space::Temporary);
  }

  /// Makes the write. Gives whether it changes an element that an unordered write has changed.
  bool writeRaces(const Effect& effect, Thread& thread, ir::Type type, std::byte* first) {
    const std::int64_t size = sizeOf(type);
    const std::vector<std::byte> before(first, first + elementsOf(effect) * size);
    access(effect, thread, first, type);
    const WriteRaceDetector::Write write{block_, current_, time_.phase,
                                         effect.kind == StmtKind::Atomic};
    bool races = false;
    for (std::int64_t at = 0; at < std::ssize(before); at += size) {
      if (!std::equal(first + at, first + at + size, before.begin() + at))
        races |= writeRaces_.touch(first + at, write);
    }
    return races;
  }

  int threadNumber() const { return static_cast<int>(current_); }

  std::size_t numberOf(ir::ArrayId array) {
    return holders_.empty() ? static_cast<std::size_t>(array) : holderOf(array);
  }

  std::uint64_t addressOf(const Effect& access, const Thread& thread) {
    const std::size_t array = numberOf(access.array);
    const std::uint64_t offset = thread.get(access.indices[0]).real * sizeOf(arrays_[array].type);
    return array << kOffsetBits | (offset & ((std::uint64_t{1} << kOffsetBits) - 1));
  }

  std::byte* reachAddress(std::uint64_t address, int bytes, StmtKind kind, int thread) {
    constexpr int kSpareBits = 64 - kOffsetBits;
    Memory& memory = arrays_[address >> kOffsetBits];
    const std::int64_t offset = static_cast<std::int64_t>(address << kSpareBits) >> kSpareBits;
    return reach(memory, offset / sizeOf(memory.type), bytes / sizeOf(memory.type), kind, thread);
  }

  /// Where `count` elements lie, once their access is found to be right.
  std::byte* reach(Memory& memory, std::int64_t offset, std::int64_t count, StmtKind kind,
                   int thread) {
    if (const char* problem = check(memory, offset, count, kind, thread))
      fault(problem + (" at offset " + std::to_string(offset)) + " of '" + memory.name + "'");
    return memory.base + offset * sizeOf(memory.type);
  }

  /// The array whose first address `array` has in the current thread.
  std::size_t& holderOf(ir::ArrayId array) {
    if (holders_.empty()) {
      std::vector<std::size_t> own(arrays_.size());
      std::iota(own.begin(), own.end(), 0);
      holders_.assign(threads_.size(), own);
    }
    return holders_[current_][static_cast<std::size_t>(array)];
  }

  static std::int64_t elementsOf(const Effect& access) {
    if (access.kind == StmtKind::Atomic) return 1;
    return std::ssize(access.kind == StmtKind::Store ? access.operands : access.results);
  }

  bool racesInGrid(const Effect& effect, const Thread& thread, const Memory& memory,
                   const std::byte* first) {
    if (memory.readOnly || memory.space == Space::Local || memory.space == Space::Shared)
      return false;
    const GridRaceDetector::Access access{
        effect.label, thread.integer(simulation_.iteration.value_or(Value())), block_[0],
        blockBarriers_, effect.kind >= StmtKind::Store};
    bool races = false;
    for (std::int64_t k = 0; k < elementsOf(effect); ++k)
      races |= gridRaces_->touch(first + k * sizeOf(memory.type), access);
    return races;
  }

  /// Gives what is wrong with an access, or null.
  const char* check(Memory& memory, std::int64_t offset, std::int64_t count, StmtKind kind,
                    int thread) const {
    const std::int64_t bytes = count * sizeOf(memory.type);
    const Wide first = Wide{offset} * sizeOf(memory.type);
    if (memory.base == nullptr || first < memory.low || first + bytes > memory.high) {
      return "an access out of range";
    }
    if (memory.readOnly && kind != StmtKind::Load) return "a write to a read-only array";
    const auto origin =
        memory.space == Space::Parameter ? reinterpret_cast<std::uintptr_t>(memory.base) : 0;
    if (count > 1 && (origin + static_cast<std::uintptr_t>(first)) % bytes != 0) {
      return "a misaligned access";
    }
    if (memory.space != Space::Shared) return nullptr;
    for (std::int64_t element = offset; element < offset + count; ++element) {
      if (const char* race = memory.races.touch(element, kind, thread, time_)) return race;
    }
    return nullptr;
  }

  void report(const Effect& effect, const Thread& thread) const {
    std::vector<std::int64_t> values;
    for (const Value operand : effect.operands) values.push_back(thread.integer(operand));
    sink_.report(values.front(), std::span(values).subspan(1));
  }

  const Simulation& simulation_;
  std::vector<Memory> arrays_;
  std::vector<Thread> threads_;
  FailureSink sink_;
  std::array<std::int64_t, 3> block_ = {};
  std::size_t current_ = 0;
  RaceDetector::Time time_;
  WriteRaceDetector& writeRaces_;
  GridRaceDetector* gridRaces_;
  std::uint64_t blockBarriers_ = 0;
  MatrixUnit matrixUnit_{std::bind_front(&Processor::reachAddress, this)};
  std::vector<std::vector<std::size_t>> holders_;  ///< For each thread, from the first swap on.
};

/// Takes each block from one barrier of the grid to the next.
void runResidentGrid(const Simulation& simulation, const std::uint64_t* words, std::int64_t blocks,
                     const rt::StopFlag& stop) {
  GridRaceDetector races;
  WriteRaceDetector writeRaces;
  std::deque<Processor> processors;
  for (std::int64_t turn = 0; turn < blocks; ++turn)
    processors.emplace_back(simulation, words, stop, writeRaces, &races)
        .startBlock({simulation.inTurn(turn, blocks), 0, 0});
  for (;; races.passBarrier(), writeRaces.passBarrier()) {
    std::vector<const Effect*> stops;
    for (Processor& processor : processors) stops.push_back(processor.runToGridBarrier());
    if (stop) return;
    if (std::ranges::count(stops, stops[0]) != blocks)
      throw InternalError("a divergent grid barrier in " + simulation.name);
    if (stops[0] == nullptr) return;
    if (stops[0]->operands.empty()) continue;
    const bool failed = std::ranges::any_of(processors, [&](const Processor& processor) {
      return processor.anyThreadHas(stops[0]->operands[0]);
    });
    for (Processor& processor : processors) processor.setInAllThreads(stops[0]->results[0], failed);
  }
}

}  // namespace

rt::HostFunction simulate(const ir::Function& function, SimulatorOptions options) {
  return [simulation = std::make_shared<const Simulation>(prepare(function, options))](
             const std::uint64_t* words, const std::int64_t* grid, std::int64_t begin,
             std::int64_t end, const rt::StopFlag& stop) {
    invariant(grid[0] <= maxOf(ir::Type::Int32) && grid[1] <= 65535 && grid[2] <= 65535,
              "a grid is larger than a GPU allows");
    if (simulation->iteration) return runResidentGrid(*simulation, words, grid[0], stop);
    WriteRaceDetector writeRaces;
    Processor processor(*simulation, words, stop, writeRaces);
    for (std::int64_t turn = begin; turn < end && !stop; ++turn) {
      const std::int64_t block = simulation->inTurn(turn, grid[0] * grid[1] * grid[2]);
      processor.runBlock({block % grid[0], block / grid[0] % grid[1], block / grid[0] / grid[1]});
    }
    if (simulation->prints) std::fflush(stdout);
  };
}

}  // namespace ndk::interp
