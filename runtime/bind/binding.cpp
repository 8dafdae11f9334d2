#include "runtime/bind/binding.h"

#include <algorithm>

#include "runtime/bind/dummy_solver.h"
#include "runtime/descriptor/message.h"
#include "runtime/device/backend.h"
#include "runtime/device/layout.h"

namespace ndk::rt {
namespace {

/// The parameter as its signature has it, such as "float32[n,m]".
std::string declarationOf(const Signature& signature, const Parameter& parameter) {
  std::string dims = parameter.leading ? "..." : "";
  for (const Dim& dim : parameter.dims) dims += (dims.empty() ? "" : ",") + dim.text;
  return join(
      parameter.generic < 0 ? nameOf(parameter.type) : signature.generics[parameter.generic],
      dims.empty() ? "" : "[" + dims + "]");
}

class Binder {
 public:
  /// `sketch` is null for a call that will run.
  Binder(const Signature& signature, const Call& call, const Sketch* sketch, Binding& binding)
      : signature_(signature), call_(call), sketch_(sketch), binding_(binding) {}

  void run() {
    binding_.values.resize(count_);
    binding_.steps.clear();
    binding_.stream = call_.stream;
    binding_.fetched = false;
    for (int p = 0; p < count_; ++p) checkArgument(p);
    bindGenerics();
    for (int p = 0; p < count_; ++p) bindType(p);
    bindLeading();

    DummySolver solver(signature_, binding_);
    observeSizes(solver);
    solver.finish(sketch_ ? sketch_->size : std::nullopt);
    for (int p = 0; p < count_; ++p) layOut(p, solver);
    checkItemCount(solver);
    solver.checkMagnitudes();
  }

 private:
  const Parameter& parameter(int p) const { return signature_.parameters[p]; }
  std::string name(int p) const { return quoted(parameter(p).name); }
  std::string declaration(int p) const { return declarationOf(signature_, parameter(p)); }

  Argument::Kind kindOf(int p) const {
    return p < std::ssize(call_.arguments) ? call_.arguments[p].kind : Argument::Kind::Absent;
  }

  const ArrayRef* arrayOf(int p) const {
    return kindOf(p) == Argument::Kind::Array ? &call_.arguments[p].array : nullptr;
  }

  Shape leadingOf(int p) const {
    return shapeOf(*arrayOf(p)).first(arrayOf(p)->rank - parameter(p).dims.size());
  }

  void checkArgument(int p) const {
    const Role role = parameter(p).role;
    if (kindOf(p) == Argument::Kind::Absent) {
      if (sketch_ || role == Role::Output || role == Role::Scratch) return;
      refuse(signature_, "the input ", name(p), " (", declaration(p), ") is missing");
    }
    if (role == Role::Scratch) {
      refuse(signature_, name(p), " is @scratch: each call allocates it, and it cannot be passed");
    }
    if (const ArrayRef* array = arrayOf(p)) {
      checkRank(p, *array);
      checkMemory(p, *array);
    } else if (!parameter(p).isScalarInput()) {
      refuse(signature_, name(p), " must be an array (", declaration(p), "), but is the number ",
             call_.arguments[p].number);
    }
  }

  void checkRank(int p, const ArrayRef& array) const {
    if (array.rank < 0 || array.rank > kMaxRank) {
      refuse(signature_, name(p), " has ", array.rank, " dims; the limit is ", kMaxRank);
    }
    const auto rank = std::ssize(parameter(p).dims);
    if (parameter(p).leading ? array.rank < rank : array.rank != rank) {
      refuse(signature_, name(p), " must have rank ", rank, parameter(p).leading ? " or more" : "",
             " (", declaration(p), "), but has rank ", array.rank, ", with shape ", shapeOf(array));
    }
  }

  void checkMemory(int p, const ArrayRef& array) const {
    if (std::ranges::any_of(shapeOf(array), [](std::int64_t extent) { return extent < 0; })) {
      refuse(signature_, name(p), " has the shape ", shapeOf(array), "; no size can be negative");
    }
    const ByteRange range = rangeOf(array);
    if (saturatingAdd(range.end, -range.begin) >= kSizeLimit ||
        countOf(shapeOf(array)) >= kSizeLimit) {
      refuse(signature_, name(p), " is too large: with shape ", shapeOf(array),
             " and its strides, it spans 2^62 bytes or more");
    }
    if (parameter(p).role != Role::Input) {
      if (array.readOnly) refuse(signature_, "the output ", name(p), " is read-only");
      if (mayOverlapItself(array)) {
        refuse(signature_, "the output ", name(p), " overlaps itself: its shape is ",
               shapeOf(array), " and its strides are ", Shape(array.strides, array.rank));
      }
    }
    if (sketch_ || range.end == 0) return;
    if (array.data == nullptr) refuse(signature_, name(p), " has elements, but a null address");
    // On the host, such an array is copied.
    if (array.device.is_cuda() && !isAligned(array)) {
      refuse(signature_, name(p), " is misaligned: the address of a ", array.type,
             " element on a GPU must be a multiple of ", sizeOf(array.type));
    }
  }

  void bindGenerics() {
    binding_.generics.resize(signature_.generics.size());
    for (int g = 0; g < std::ssize(signature_.generics); ++g) binding_.generics[g] = genericType(g);
  }

  DType genericType(int g) const {
    const std::string& generic = signature_.generics[g];
    std::optional<DType> type = g < std::ssize(call_.generics) ? call_.generics[g] : std::nullopt;
    int source = -1;
    for (int p = 0; p < count_; ++p) {
      const ArrayRef* array = arrayOf(p);
      if (parameter(p).generic != g || !array || type == array->type) continue;
      if (type) {
        refuse(signature_, name(p), " is ", array->type, ", but ", quoted(generic), " is ", *type,
               source < 0 ? ", given by name" : ", from " + name(source));
      }
      type = array->type;
      source = p;
    }
    if (!type && sketch_) type = sketch_->type;
    if (!type) {
      refuse(signature_, "no array gives the type ", quoted(generic), "; give it by name, as ",
             generic, "=float32");
    }
    return *type;
  }

  void bindType(int p) {
    Binding::Value& value = binding_.values[p];
    const int generic = parameter(p).generic;
    value.type = generic < 0 ? parameter(p).type : binding_.generics[generic];
    value.passed = kindOf(p) != Argument::Kind::Absent;
    value.onDevice = false;
    value.bits.reset();
    const ArrayRef* array = arrayOf(p);
    if (array && array->type != value.type) {
      refuse(signature_, name(p), " must be ", value.type, ", but is ", array->type);
    }
    if (parameter(p).isScalarInput()) bindScalar(p, value);
  }

  void bindScalar(int p, Binding::Value& value) const {
    const ArrayRef* array = arrayOf(p);
    const Argument given = value.passed ? call_.arguments[p] : defaultOf(parameter(p));
    if (given.kind == Argument::Kind::Number) {
      value.bits = convert(given.number, value.type);
      if (!value.bits)
        refuse(signature_, name(p), " is ", value.type, ", which cannot hold ", given.number);
    } else if (array && !array->device.is_cuda() && array->data) {
      value.bits = loadElement(array->data, value.type);
    } else if (sketch_) {
      value.bits = imaginedScalar(p, value.type);
    } else if (array->device == binding_.device) {
      value.onDevice = true;
      value.address = array->data;
    } else {
      value.bits = fetchScalar(array->data, value.type, array->device, call_.stream);
      binding_.fetched = true;
    }
  }

  Bits imaginedScalar(int p, DType type) const {
    const SizeNode leaf{SizeOp::Scalar, p};
    if (!sketch_->size && std::ranges::find(signature_.sizes, leaf) != signature_.sizes.end()) {
      refuse(signature_, "sizes depend on ", name(p), "; give it a value");
    }
    const Wide value = isInteger(type) ? std::min<Wide>(sketch_->size.value_or(1), maxOf(type)) : 1;
    return convert(Number::ofInteger(value), type).value_or(Bits{});
  }

  /// Outputs and `shape=` fix the leading dims. Inputs broadcast to those, or with one another.
  void bindLeading() {
    binding_.leading.clear();
    const auto axes = std::ssize(signature_.axes);
    if (call_.shape) checkGivenShape(*call_.shape);
    if (!signature_.leading) return;

    std::optional<int> fixer;  // -1 for `shape=`.
    const auto fix = [&](int source, Shape leading) {
      if (fixer && !std::ranges::equal(leading, binding_.leading)) {
        refuseLeading(source, leading, "differ from", *fixer, binding_.leading);
      }
      fixer = fixer.value_or(source);
      binding_.leading.assign(leading.begin(), leading.end());
    };
    const auto hasLeading = [this](int p) { return parameter(p).leading && arrayOf(p); };
    for (int p = 0; p < count_; ++p) {
      if (hasLeading(p) && parameter(p).role != Role::Input) fix(p, leadingOf(p));
    }
    if (call_.shape) fix(-1, call_.shape->first(call_.shape->size() - axes));
    bool known = fixer.has_value();
    for (int p = 0; p < count_; ++p) {
      if (!hasLeading(p) || parameter(p).role != Role::Input) continue;
      known = true;
      if (!broadcast(leadingOf(p), binding_.leading, fixer.has_value())) refuseBroadcast(p, fixer);
    }
    if (!known) {
      if (!sketch_ || !sketch_->size) {
        refuse(signature_,
               "nothing says what `...` stands for; give the shape of the axes, or pass "
               "an array that has those dims");
      }
      binding_.leading.assign(sketch_->leadingRank, *sketch_->size);
    }
    if (std::ssize(binding_.leading) + axes > kMaxRank) {
      refuse(signature_, "with `...` as ", Shape(binding_.leading),
             " it has more axes than the limit, ", kMaxRank);
    }
  }

  void checkGivenShape(Shape shape) const {
    const std::size_t axes = signature_.axes.size();
    if (signature_.leading ? shape.size() < axes : shape.size() != axes) {
      refuse(signature_, "the shape ", shape, " was given, but the kernel has ", axes,
             signature_.leading ? " or more" : "",
             axes == 1 && !signature_.leading ? " axis" : " axes");
    }
    if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
      refuse(signature_, "the shape ", shape, " was given, but a size cannot be negative");
    }
  }

  /// Grows `into`, unless it is `fixed`, to NumPy's broadcast of both. False if there is none.
  static bool broadcast(Shape shape, std::vector<std::int64_t>& into, bool fixed) {
    if (shape.size() > into.size()) {
      if (fixed) return false;
      into.insert(into.begin(), shape.size() - into.size(), 1);
    }
    auto extent = into.end() - std::ssize(shape);
    for (const std::int64_t size : shape) {
      if (*extent == 1 && !fixed) *extent = size;
      if (size != *extent++ && size != 1) return false;
    }
    return true;
  }

  [[noreturn]] void refuseBroadcast(int p, std::optional<int> fixer) const {
    if (fixer) refuseLeading(p, leadingOf(p), "do not broadcast to", *fixer, binding_.leading);
    for (int q = 0;; ++q) {
      if (!parameter(q).leading || !arrayOf(q)) continue;
      std::vector<std::int64_t> other(leadingOf(q).begin(), leadingOf(q).end());
      if (!broadcast(leadingOf(p), other, false)) {
        refuseLeading(p, leadingOf(p), "do not broadcast with", q, leadingOf(q));
      }
    }
  }

  [[noreturn]] void refuseLeading(int a, Shape ofA, const char* relation, int b, Shape ofB) const {
    const auto source = [this](int p) { return p < 0 ? "the given shape" : name(p); };
    refuse(signature_, "the leading dims of ", source(a), ", ", ofA, ", ", relation, " those of ",
           source(b), ", ", ofB);
  }

  void observeSizes(DummySolver& solver) const {
    for (int p = 0; p < count_; ++p) {
      const ArrayRef* array = arrayOf(p);
      if (!array) continue;
      int d = array->rank - static_cast<int>(parameter(p).dims.size());
      for (const Dim& dim : parameter(p).dims) {
        solver.observeDim(dim, array->shape[d], {Origin::Kind::Dim, p, d});
        ++d;
      }
    }
    if (call_.shape) {
      auto d = static_cast<int>(binding_.leading.size());
      for (const Axis& axis : signature_.axes) {
        solver.observeAxis(axis, (*call_.shape)[d], {Origin::Kind::Shape, 0, d});
        ++d;
      }
    }
    const auto given = std::min(call_.dummies.size(), signature_.dummies.size());
    for (std::size_t dummy = 0; dummy < given; ++dummy) {
      if (call_.dummies[dummy]) solver.observeName(static_cast<int>(dummy), *call_.dummies[dummy]);
    }
  }

  void layOut(int p, DummySolver& solver) {
    Binding::Value& value = binding_.values[p];
    const ArrayRef* array = arrayOf(p);
    const int leading = parameter(p).leading ? static_cast<int>(binding_.leading.size()) : 0;
    value.rank = leading + static_cast<int>(parameter(p).dims.size());
    if (value.rank > kMaxRank) {
      refuse(signature_, name(p), " would have ", value.rank, " dims; the limit is ", kMaxRank);
    }
    const int missing = array ? value.rank - array->rank : 0;
    std::copy_n(binding_.leading.begin(), leading, value.extents.begin());
    for (int d = leading; d < value.rank; ++d) {
      const Dim& dim = parameter(p).dims[d - leading];
      value.extents[d] = array ? array->shape[d - missing] : sizeOfDim(p, d, dim, solver);
    }

    const Dims strides = array ? stridesOf(*array) : rowMajorStrides(value.shape());
    for (int d = 0; d < value.rank; ++d) {
      const bool single =
          d < missing || (array ? array->shape[d - missing] : value.extents[d]) == 1;
      value.strides[d] = single ? 0 : strides[d - missing];
    }
    const bool isPointer = array && (value.onDevice || !parameter(p).isScalarInput());
    value.misalignment = isPointer ? misalignmentOf(*array) : 0;
    checkSize(p, value);
  }

  std::int64_t sizeOfDim(int p, int d, const Dim& dim, DummySolver& solver) const {
    if (dim.kind == Dim::Kind::Any) {
      if (sketch_ && sketch_->size) return sketch_->unnamedSize.value_or(*sketch_->size);
      refuse(signature_, "nothing gives the size of dim ", d, " of ", name(p), "; pass that array");
    }
    const Wide size = solver.valueOf(dim.size);
    // The extent of a broadcast dim is that of a range, which is empty rather than negative.
    if (size < 0 && dim.kind == Dim::Kind::Broadcast) return 0;
    if (size < 0 || size >= kSizeLimit) {
      refuse(signature_, "dim ", d, " of ", name(p),
             size < 0 ? " would be negative: " : " would be too large: ",
             solver.explain(dim.kind == Dim::Kind::Exact ? dim.text : "", size, {dim.size}));
    }
    return static_cast<std::int64_t>(size);
  }

  /// As in NumPy, even an empty array must have strides that can be computed.
  void checkSize(int p, const Binding::Value& value) const {
    Wide bytes = sizeOf(value.type);
    for (const std::int64_t extent : value.shape()) {
      bytes = saturatingMul(bytes, std::max<std::int64_t>(extent, 1));
    }
    if (bytes >= kSizeLimit) {
      refuse(signature_, name(p), value.passed ? " is" : " would be", " too large: an array of ",
             value.type, " with shape ", value.shape(), " has a size of 2^62 bytes or more");
    }
  }

  void checkItemCount(DummySolver& solver) const {
    Wide items = countOf(binding_.leading);
    for (const Axis& axis : signature_.axes) {
      const Wide extent = solver.extentOf(axis).value_or(1);
      if (extent >= kSizeLimit) {
        refuse(signature_, "an axis is too large, with 2^62 items or more: the extent of ",
               solver.explain(axis.text, extent, {axis.begin, axis.end, axis.step}));
      }
      items = saturatingMul(items, extent);
    }
    if (items >= kSizeLimit) {
      refuse(signature_, "the index space is too large: its size is ", items,
             " items, and must be under 2^62");
    }
  }

  const Signature& signature_;
  const Call& call_;
  const Sketch* sketch_;
  Binding& binding_;
  const int count_ = static_cast<int>(signature_.parameters.size());
};

template <class Values>
Wide valueAt(const Values& values, std::int64_t index, std::int64_t count) {
  return index >= 0 && index < count ? values[index] : 0;
}

}  // namespace

Wide Binding::fact(const SizeNode& leaf) const {
  switch (leaf.op) {
    case SizeOp::Dummy: return dummies[leaf.a];
    case SizeOp::Scalar: {
      const Value& value = values[leaf.a];
      if (!value.bits && value.onDevice) {
        value.bits = fetchScalar(value.address, value.type, device, stream);
        fetched = true;
      }
      const std::uint64_t bits = value.bits.value_or(Bits{}).real;
      return isSigned(value.type) ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
    }
    case SizeOp::OnDevice: return values[leaf.a].onDevice;
    case SizeOp::Extent: return valueAt(values[leaf.a].extents, leaf.b, values[leaf.a].rank);
    case SizeOp::Stride: return valueAt(values[leaf.a].strides, leaf.b, values[leaf.a].rank);
    case SizeOp::Misalignment: return values[leaf.a].misalignment;
    case SizeOp::Generic: return static_cast<int>(generics[leaf.a]);
    case SizeOp::LeadingRank: return std::ssize(leading);
    case SizeOp::Leading: return valueAt(leading, leaf.a, std::ssize(leading));
    case SizeOp::Step: return valueAt(steps, leaf.a, std::ssize(steps));
    case SizeOp::Processors: return processors;
    default: return 0;
  }
}

void bind(const Signature& signature, const Call& call, const Placement& placement,
          Binding& binding) {
  binding.device = placement.device;
  Binder(signature, call, nullptr, binding).run();
}

Binding imagine(const Signature& signature, const Call& call, const Sketch& sketch,
                int processors) {
  Binding binding;
  binding.processors = processors;
  Binder(signature, call, &sketch, binding).run();
  return binding;
}

}  // namespace ndk::rt
