#include "tools/ndkc/random_inputs.h"

#include <algorithm>
#include <bitset>
#include <random>

#include "compiler/ir/traverse.h"

namespace ndk::cli {
namespace {

using Parameters = std::bitset<rt::kMaxParameters>;

/// Follows the elements of parameters through a kernel's variables, in one pass.
class Flow {
 public:
  Flow(const ir::Kernel& kernel, const rt::Binding& call)
      : kernel_(kernel), call_(call), ranges_(call.values.size()) {
    ir::forEachStmt(kernel.body, [&](const ir::Stmt& stmt) { visit(stmt); });
  }

  const std::vector<IntegerRange>& ranges() const { return ranges_; }

 private:
  void visit(const ir::Stmt& stmt) {
    for (std::size_t dim = 0; dim < stmt.indices.size(); ++dim) {
      const std::int64_t extent = extentOf(stmt.array, dim);
      forEachRange(sourcesOf(stmt.indices[dim]), [&](IntegerRange& range) {
        range.extent = std::min(range.extent.value_or(extent), extent);
      });
    }
    Parameters sources;
    if (!stmt.isAccess()) {
      for (const ir::Expr operand : stmt.operands) sources |= sourcesOf(operand);
    } else if (static_cast<std::size_t>(stmt.array) < ranges_.size()) {
      sources.set(static_cast<std::size_t>(stmt.array));
    }
    if (stmt.kind == ir::StmtKind::For) {
      forEachRange(sources, [](IntegerRange& range) { range.ascending = true; });
    }
    for (const ir::Expr result : stmt.results) sources_[result] |= sources;
    if (stmt.target) sources_[stmt.target] |= sources;
  }

  Parameters sourcesOf(ir::Expr expr) {
    if (const auto known = sources_.find(expr); known != sources_.end()) return known->second;
    // A comparison or a remainder is small whatever its operands are.
    if (expr.type() == DType::Bool || expr.op() == ir::Op::Rem || expr.op() == ir::Op::Mod)
      return {};
    Parameters sources;
    for (const ir::Expr operand : expr.operands()) sources |= sourcesOf(operand);
    return sources_[expr] = sources;
  }

  std::int64_t extentOf(ir::ArrayId array, std::size_t dim) const {
    const auto index = static_cast<std::size_t>(array);
    if (index < call_.values.size()) return call_.values[index].extents[dim];
    return kernel_[array].shape[dim].integer().value_or(1);
  }

  template <class Update>
  void forEachRange(Parameters parameters, const Update& update) {
    for (std::size_t i = 0; i < ranges_.size(); ++i) {
      if (parameters[i]) update(ranges_[i]);
    }
  }

  const ir::Kernel& kernel_;
  const rt::Binding& call_;
  std::vector<IntegerRange> ranges_;
  std::unordered_map<ir::Expr, Parameters> sources_;
};

void fillIntegers(HostArray& array, IntegerRange range, std::mt19937_64& random) {
  const Wide extent = std::clamp<Wide>(range.extent.value_or(100), 1, maxOf(array.type()) + 1);
  const Wide last = std::min(extent, maxOf(array.type()));
  const std::int64_t steps = std::max<std::int64_t>(array.size() - 1, 1);
  for (std::int64_t i = 0; i < array.size(); ++i) {
    const Wide value = range.ascending ? last - last * (array.size() - 1 - i) / steps
                                       : extent * (random() >> 1) >> 63;
    array.set(i, {static_cast<std::uint64_t>(value)});
  }
}

void fillFloats(HostArray& array, std::mt19937_64& random) {
  const DType part = partOf(array.type());
  const auto next = [&] { return fromDouble(((random() >> 40) + 1) * 0x1p-24, part).real; };
  for (std::int64_t i = 0; i < array.size(); ++i) {
    array.set(i, {next(), isComplex(array.type()) ? next() : 0});
  }
}

}  // namespace

std::vector<IntegerRange> integerRanges(const ir::Kernel& kernel, const rt::Binding& call) {
  return Flow(kernel, call).ranges();
}

HostArray randomArray(DType type, const Shape& shape, IntegerRange range, std::uint64_t seed) {
  HostArray array(type, shape);
  std::mt19937_64 random(seed);
  if (isFloat(type) || isComplex(type)) {
    fillFloats(array, random);
  } else {
    fillIntegers(array, range, random);
  }
  return array;
}

}  // namespace ndk::cli
