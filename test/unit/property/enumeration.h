#pragma once

#include <optional>
#include <vector>

#include "compiler/interp/interp.h"
#include "test/unit/property/generator.h"

namespace ndk::test {

using Point = std::vector<std::int64_t>;

/// One access by one item.
struct Event {
  Point item;
  ir::StmtKind kind = ir::StmtKind::Load;
  ir::ArrayId array = ir::ArrayId::None;
  ir::SiteId site = ir::SiteId::None;
  Point index;
  bool fails = false;
};

/// Random sizes, scalars and data for a kernel, and then every access that it makes with them.
class Call final : public rt::CallFacts {
 public:
  Wide fact(const rt::SizeNode& leaf) const override;
  Wide evaluate(ir::Expr sizeExpr) const;
  bool holds(ir::Expr condition) const { return condition && evaluate(condition) != 0; }
  const Point& shapeOf(ir::ArrayId array) const { return shapes[static_cast<std::size_t>(array)]; }
  std::string describe(const ir::Kernel& kernel) const;

  Point dummies;
  Point scalars;  ///< One for each array.
  std::vector<Point> shapes;
  std::vector<Event> events;
  bool fails = false;
};

/// Runs a kernel in the reference interpreter, which is told nothing but the serial axes.
class Enumerator {
 public:
  Enumerator(const ir::Kernel& kernel, const std::vector<int>& serialOrder);
  Enumerator(const Enumerator&) = delete;

  /// Sizes go up to `limit`, and scalars about as far unless `extreme`. Gives nothing if a shape
  /// comes out negative.
  std::optional<Call> run(Dice& dice, int limit, bool extreme);

 private:
  void execute(Call& call, Dice& dice, bool extreme);

  const ir::Kernel& kernel_;
  rt::Variant variant_;
  std::vector<Event> events_;
};

}  // namespace ndk::test
