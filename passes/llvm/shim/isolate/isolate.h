// The two ends of a compilation in isolated jobs. `src/ir/isolate.rs` mirrors the functions.
#pragma once

#include "piece.h"

#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/TargetLibraryInfo.h"

namespace passdag::isolate {

// What the jobs do.
enum class Work : int { Functions, CallGraph, Code };

// A module while jobs work on copies of its parts. Other threads only read its settings.
struct Original {
  Original(Session &S, Work Kind) : S(S), M(*S.M), Kind(Kind) {}

  Session &S;
  Module &M;
  Work Kind;

  // The settings.
  TargetMachine *Machine = nullptr;
  std::unique_ptr<TargetMachine> OwnMachine;
  std::optional<TargetLibraryInfoImpl> Library;
  InlineParams Inlining;
  // Whether remarks are asked for, whose text may hold lines and names.
  bool KeepsLines = false;

  // A global is known to Rust by its place here.
  std::vector<GlobalValue *> Globals;
  DenseSet<Type *> Named;
  StringMap<Mask> Masks;

  // For code: the globals of `llvm.used`, the debug information of variables, and the classes that
  // parts with functions have left to the part with the data.
  SmallPtrSet<const GlobalValue *, 8> Retained;
  struct Described {
    const DICompileUnit *Unit;
    DIGlobalVariableExpression *Expression;
    GlobalVariable *Variable;
  };
  MapVector<const DIGlobalVariable *, SmallVector<Described, 1>> Variables;
  DenseMap<const DISubprogram *, SmallVector<const DIGlobalVariable *, 1>> Statics;
  SetVector<Metadata *> Classes;
};

// obstacles.cpp
std::string obstacleTo(Original &);
// original.cpp
unsigned traitsOf(const GlobalValue &);
std::string headerOf(const GlobalValue &, const DenseSet<Type *> *Named, std::string &Refusal);
// parts.cpp
void prepareParts(Original &);
std::vector<size_t> inseparable(const Original &);

} // namespace passdag::isolate
