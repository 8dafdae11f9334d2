#pragma once

#include <string>
#include <vector>

#include "compiler/ir/function.h"

namespace ndk::test {

std::vector<ir::Type> allTypes();

/// The values of `type` at which operations are most likely to go wrong.
std::vector<Bits> edgeValues(ir::Type type);

/// Elements as they lie in memory.
class Buffer {
 public:
  Buffer(ir::Type type, std::size_t count);
  Buffer(ir::Type type, const std::vector<Bits>& values);

  Bits operator[](std::size_t index) const;
  std::uint64_t address() { return reinterpret_cast<std::uint64_t>(words_.data()); }

 private:
  ir::Type type_;
  std::vector<std::uint64_t> words_;
};

/// Builds a function by hand, for either target.
class Sketch {
 public:
  Sketch(ir::Context& context, std::string name, bool forGpu);

  /// Each of these adds an argument, unless the array is local, shared or constant.
  ir::ArrayId input(ir::Type type);
  ir::ArrayId output(ir::Type type);
  ir::ArrayId array(ir::Space space, ir::Type type, int size);
  ir::Expr scalar(ir::Type type);
  void latchAndTag();

  ir::Element at(ir::ArrayId array, std::int64_t offset) const;
  ir::Expr load(ir::Element element);
  void add(ir::Stmt stmt) { function.body.push_back(std::move(stmt)); }

  ir::Context& context;
  ir::Function function;
  ir::Expr item;  ///< The task or the thread, as `int64`.
};

/// Computes every operation on one type. The arguments are an input for each of `operands`, then
/// an output for each of `results`.
struct OperationTable {
  OperationTable(ir::Context& context, ir::Type type, bool forGpu);

  std::vector<ir::Expr> operands;
  std::vector<ir::Expr> results;
  ir::Function function;
};

/// The atomics that `type` has.
std::vector<ir::Combine> combinesOf(ir::Type type);

}  // namespace ndk::test
