#pragma once

#include <map>

#include "compiler/resident/step_sizes.h"
#include "compiler/resident/steps.h"

namespace ndk::middle {

/// A function that takes the place of several launches, and the words to launch it with.
class MergedFunction {
 public:
  MergedFunction(Workspace& work, int threads);

  /// The array for some memory, seen as elements of `type`.
  ir::ArrayId arrayFor(Memory memory, ir::Type type, const std::string& name);
  /// The same for a buffer that is swapped, which has only one type; or `None` if it has no use.
  ir::ArrayId arrayFor(Memory memory) const;
  /// Gives each block a copy of `memory` in shared memory, which launches then use in its place.
  ir::ArrayId addCopy(Memory memory, ir::Type type, int count);
  /// That copy, if there is one, and otherwise `arrayFor`.
  ir::ArrayId viewOf(Memory memory, ir::Type type, const std::string& name);
  /// If only one of the two has an array, gives the other one like it.
  void matchTypes(Memory a, Memory b);
  /// The argument that brings `word`, which is no memory.
  ir::Expr valueOf(rt::Word word, ir::Type type = ir::Type::Int64);

  /// Where a resident grid runs the blocks of a launch.
  struct Placement {
    ir::Expr block;  ///< The number of this resident block, among `blocks`.
    ir::Expr blocks;
    int groups = 1;   ///< How many of the launch's blocks a resident one runs side by side.
    ir::Expr failed;  ///< A mutable `bool`, which a thread sets if it reports a failure.
  };

  /// The code with which the resident grid runs all the blocks of `launch`.
  ir::Block embed(const rt::Step& launch, const ir::Function& launched, SizeReader& sizes,
                  const Placement& placement);

  /// Gives the function, with its arguments complete, and their words.
  std::pair<ir::Function, std::vector<rt::Word>> finish(ir::Block body);

 private:
  void addArgument(ir::Argument argument, rt::Word word);
  ir::ArrayId addArray(ir::Array array);
  ir::ExprMap bindValues(const rt::Step& launch, const ir::Function& launched, SizeReader& sizes,
                         ir::Block& out);
  void adoptArrays(const rt::Step& launch, const ir::Function& launched, ir::Expr group, int groups,
                   ir::Block& body);

  Workspace& work_;
  ir::Function function_;
  std::vector<rt::Word> words_;
  std::map<Memory, ir::ArrayId> copies_;
  int stages_ = 0;
};

/// The bytes of shared memory that one block of `function` takes.
int sharedBytesOf(const ir::Function& function);

}  // namespace ndk::middle
