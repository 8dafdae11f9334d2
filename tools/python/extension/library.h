#pragma once

#include <optional>

#include "runtime/device/layout.h"
#include "tools/python/extension/support.h"

namespace ndk::python {

class Library;

/// One Python object on its way to being an array argument.
struct Operand {
  Operand() {}  // Leaves `shape` and `strides` unset, which `= default` would not always do.
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  /// Sets the rank, and points `array` at `shape` and `strides`, which the caller then fills.
  void setRank(std::int64_t rank);
  /// Turns `strides` from bytes into elements. False if the elements do not lie on multiples of
  /// their size.
  bool scaleStrides();
  rt::Shape extents() const { return {shape, static_cast<std::size_t>(array.rank)}; }
  bool isEmpty() const;

  std::string_view name;
  nb::handle object;
  bool written = false;
  bool* needsGradient = nullptr;     ///< If not null, `read` may set this in place of refusing.
  bool staged = false;               ///< `array` is a copy, which `markWritten` brings back.
  const Library* library = nullptr;  ///< Null for a number or a list.

  rt::ArrayRef array;
  nb::object keep;  ///< What holds the memory, if `object` does not: a capsule or a copy.
  /// Work on this stream comes before and after the kernel, whichever stream that runs on.
  std::optional<Stream> stream;
  std::int64_t shape[kMaxRank];
  std::int64_t strides[kMaxRank];
};

/// A row-major array that is wanted.
struct Request {
  DType type;
  rt::Shape shape;
  Device device;
  Stream stream = nullptr;      ///< The one that will write it.
  bool streamIsCurrent = true;  ///< It is the library's own choice.
  nb::handle streamOwner;       ///< Keeps `stream` alive, if set.
  nb::handle like;              ///< An array of the library, if there is one.
};

struct Allocation {
  nb::object object;
  void* data = nullptr;
};

/// One kind of array: how to read it, where its work is queued, and how to make another.
class Library {
 public:
  virtual ~Library() = default;

  /// Fills `operand.array`, or at least its device if the rest has to wait for `acquire`.
  virtual void read(Operand& operand) const = 0;
  /// Called once the stream of the call is known.
  virtual void acquire(Operand& /*operand*/, Stream /*stream*/) const {}
  /// Of an array on a GPU. Unset if the library does not tell; it then cannot know when our work
  /// ends, and might free or read the memory too soon.
  virtual std::optional<Stream> currentStream(const Operand& operand) const {
    return operand.stream;
  }
  /// Where the elements of `operand.object` lie, even if it is staged.
  virtual rt::Footprint footprintOf(const Operand& operand) const {
    return rt::Footprint(operand.array);
  }
  /// Called after a kernel that may have written the array.
  virtual void markWritten(Operand& /*operand*/) const {}
  /// If the library's profiler is on, an object that marks a call in it for as long as it lives.
  virtual nb::object record(const std::string& /*name*/) const { return {}; }

  virtual Allocation allocate(const Request& request) const = 0;
  /// Memory that is dropped right after a launch stays valid for it, even in a captured graph.
  virtual bool lendsTemporaries() const { return false; }
};

/// Null if `object` is no array.
const Library* libraryOf(nb::handle object);

/// `read` and `acquire`, with the library's own exceptions turned into ours.
void readArray(Operand& operand);
void acquireArray(Operand& operand, Stream stream);

/// NumPy on the host, `ndkernel.Array` on a GPU.
const Library& defaultLibrary(Device device);

const Library& numpyLibrary();
/// Objects that NumPy can view: those with the buffer protocol or `__array__`.
const Library& arrayLikeLibrary();
const Library& ownLibrary();
const Library& torchLibrary(nb::handle tensor);
const Library& cupyLibrary();
const Library& jaxLibrary();
const Library& dlpackLibrary();
const Library& cudaInterfaceLibrary();

}  // namespace ndk::python
