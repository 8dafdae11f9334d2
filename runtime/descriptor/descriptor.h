#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/descriptor/size_expr.h"

/// All that the runtime knows of a kernel, whether it was compiled ahead or just in time.
namespace ndk::rt {

constexpr int kMaxParameters = 64;

enum class Role : std::uint8_t { Input, Output, InPlace, Scratch };

struct Dim {
  enum class Kind : std::uint8_t {
    Exact,      ///< Equals `size`, which binds its dummy if it is linear in a single unbound one.
    Any,        ///< `:`
    Broadcast,  ///< `:` that is 1 or `size`. The kernel sees extent `size`, with stride 0 for a 1.
  };
  Kind kind = Kind::Exact;
  SizeId size = kNoSize;
  std::string text;  ///< As written, for messages.
};

struct Parameter {
  std::string name;
  Role role = Role::Input;
  DType type = DType::Float32;  ///< Unless `generic` is set.
  int generic = -1;             ///< An index into `Signature::generics`.
  bool leading = false;         ///< The shape starts with `...`, which `dims` leaves out.
  std::vector<Dim> dims;
  bool initialised = false;  ///< Has `= expr`, which the variant's steps carry out.

  /// Empty, or the `Bits` of what a scalar input is when it is left out: a value of `defaultType`.
  std::vector<std::uint64_t> defaultBits;
  DType defaultType = DType::Int64;  ///< A 64-bit integer, `float64` or `complex128`.

  bool isScalarInput() const { return role == Role::Input && !leading && dims.empty(); }
};

struct Axis {
  std::string name;
  SizeId begin = kNoSize;
  SizeId end = kNoSize;
  SizeId step = kNoSize;  ///< A step of 0 is an error of the call.
  std::string text;
};

/// What a caller sees. It holds for every generic type, `@static` value and leading rank.
struct Signature {
  std::string name;
  std::string file;
  std::string text;  ///< The signature as written, on one line.
  /// The inputs in order, then the outputs that are not in place. The IR numbers them alike.
  std::vector<Parameter> parameters;
  std::vector<int> results;  ///< The parameters that a call returns, in order.
  std::vector<std::string> dummies;
  std::vector<std::string> generics;
  bool leading = false;    ///< The axes start with `...`, which `axes` leaves out.
  std::vector<Axis> axes;  ///< `shape=` gives their extents.
  Sizes sizes;             ///< Over `Constant`, `Dummy` and `Scalar`.
};

enum class Target : std::uint8_t { Cuda, Cpu, Interp, CudaSim };

/// A place in the source at which a call can fail.
struct Site {
  enum class Kind : std::uint8_t {
    Access,
    Assertion,
    Shape,  ///< Two sizes must be equal. Its `LaunchCheck` has them as `index`.
  };
  Kind kind = Kind::Access;
  int line = 0;
  int column = 0;
  std::string sourceLine;
  std::string subject;  ///< The array's name, or the assertion's whole message.
  int rank = 0;
  std::string file;               ///< If it is not the signature's.
  std::vector<std::string> axes;  ///< The names for the item that a `Failure` here gives.
};

/// An access that is out of range unless `holds`; `index` is then that of a failing item.
struct LaunchCheck {
  int site = 0;
  SizeId holds = kNoSize;
  std::vector<SizeId> index;
  std::vector<SizeId> shape;
  std::vector<std::string> axes;  ///< Those that the failure depends on.
  std::vector<SizeId> item;       ///< One for each of them.
};

/// One 64-bit argument of a function.
struct Word {
  enum class Kind : std::uint8_t {
    Array,       ///< The address of parameter `index`; null for a scalar that is not on the device.
    Temporary,   ///< The address of temporary `index`, aligned to 16 bytes.
    Size,        ///< The low 64 bits of size `index`.
    ScalarReal,  ///< `Bits::real` of scalar input `index`.
    ScalarImag,
    Latch,  ///< The address of a `Latch`, in the memory of the device.
    Tag,    ///< Not zero: tells the runtime which variant a `Failure` came from.
  };
  Kind kind = Kind::Size;
  int index = 0;
};

enum class StepKind : std::uint8_t {
  Launch,
  Repeat,  ///< Runs `body` `count` times, with `variable` counting from 0. A branch has 0 or 1.
  Exit,    ///< Leaves the enclosing `Repeat` that has the same `variable`.
  Set,     ///< Gives `variable` the value of `count`.
  Fetch,   ///< Waits, and gives `variable` the `int64` that starts the temporary `words[0]`.
  /// Exchanges the addresses of `words[0]` and the temporary `words[1]`. If the first is a
  /// parameter, a later step gives it its own address back.
  Swap,
  /// Gives `variable` 1 if the stream is capturing a graph, and otherwise 0. A variant that starts
  /// with this promises to make no `Fetch` under capture.
  TestCapture,
  /// Launches a function that runs loops, and whose blocks wait for each other. It gets as many of
  /// `grid[0]` blocks as can be resident at once. `words[0]` is a temporary that starts with a
  /// `ResidentState`. If `count` is set, the loops make at most that many iterations. The function
  /// is launched again until it has finished, at first for `work` iterations. Before each launch,
  /// the variables from `variable` on get the values that `ResidentVariable` lists.
  Resident,
};

enum ResidentVariable : std::uint8_t {
  kResidentBlocks,
  kResidentIterations,  ///< The function stops at the head of a loop after this many.
  kResidentResumeAt,    ///< 0, or the `stoppedAt` of the launch before.
  kResidentVariables,
};

struct ResidentState {
  std::uint64_t arrivals;  ///< Of blocks at barriers. It is 0 at each launch of several blocks.
  std::int64_t stoppedAt;  ///< 0 once the function has finished.
};

/// The variables of a variant are numbered below this.
constexpr int kMaxVariables = 1 << 20;

struct Step {
  StepKind kind = StepKind::Launch;
  SizeId when = kNoSize;  ///< If set, the step is skipped where this is 0.

  // Launch. A grid with a dim of 0 is skipped. A CPU function has `grid[0]` tasks.
  int function = 0;
  std::array<SizeId, 3> grid = {kNoSize, kNoSize, kNoSize};  ///< An unset dim is 1.
  int threads = 1;
  /// About how many operations on a CPU, to judge whether threads pay; or iterations on a GPU.
  SizeId work = kNoSize;
  std::vector<Word> words;

  /// Of a `Launch`, if set: a constant, for the bytes of dynamic shared memory.
  SizeId count = kNoSize;
  std::vector<Step> body;
  int variable = 0;  ///< Sizes read it as `SizeOp::Step`.
};

/// Once this is set, by any thread or a signal handler, work on the host may be left undone.
using StopFlag = std::atomic<bool>;

/// Runs tasks `[begin, end)` of a launch, which for `cuda-sim` are blocks, `grid[0]` fastest.
/// Only `Target::Cpu` functions are called from several threads at once.
using HostFunction =
    std::function<void(const std::uint64_t* words, const std::int64_t* grid, std::int64_t begin,
                       std::int64_t end, const StopFlag& stop)>;

/// The machine code behind a `Target::Cpu` function. That of a compiled object ignores `stop`.
using CpuEntry = void (*)(const std::uint64_t* words, std::int64_t begin, std::int64_t end,
                          const StopFlag* stop);

/// One way to run a kernel. A call uses the first variant of its target whose guards all hold.
struct Variant {
  Target target = Target::Cpu;
  Sizes sizes;                 ///< Every `SizeId` below indexes this.
  std::vector<SizeId> guards;  ///< Evaluated in order, up to the first that is 0.
  std::vector<Site> sites;
  std::vector<LaunchCheck> checks;
  /// For each parameter, if set: where this is not 0, an allocated output need not be zeroed.
  /// An `initialised` one never is.
  std::vector<SizeId> overwritten;
  /// The sizes in bytes of uninitialised working buffers. One that depends on a variable is taken
  /// anew at each launch, and keeps its contents only while it does not grow.
  std::vector<SizeId> temporaries;
  std::vector<Step> steps;
  bool canFail = false;  ///< Some function may write a `Failure`.
  bool prints = false;
  bool isOpenEnded = false;  ///< Data decides how long some function runs, whatever its `work`.

  std::vector<std::string> functions;  ///< Symbol names.
  std::string code;  ///< PTX, or the object file of a CPU variant that was compiled just in time.
  std::vector<HostFunction> entries;  ///< One for each function, except on `Cuda`. Not stored.
};

struct Descriptor {
  Signature signature;
  std::vector<Variant> variants;
};

/// What the first failing item reports. On a GPU it lies in mapped host memory.
struct Failure {
  std::uint64_t tag;  ///< Written last, after a fence; 0 while nothing has failed.
  /// The number of the site, plus `kPerAxis` for each axis whose value it gives.
  std::int64_t site;
  /// Those values; then index and extent of dim 0, of dim 1, and so on.
  std::int64_t values[3 * kMaxRank];

  static constexpr std::int64_t kPerAxis = std::int64_t{1} << 32;
};

/// Picks the one item that may write `failure`: the first to exchange `claimed` from 0 to 1.
struct Latch {
  std::uint32_t claimed;
  std::uint32_t lock;  ///< Guards atomics that are too wide for the hardware.
  Failure* failure;
};

}  // namespace ndk::rt
