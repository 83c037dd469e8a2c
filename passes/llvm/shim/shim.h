// What the shim's files share. `src/ir/ffi.rs` mirrors the plain types and the `passdag_` functions.
#pragma once

#include "llvm/ADT/SetVector.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueMap.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Target/TargetMachine.h"

namespace passdag {
using namespace llvm;

// Borrowed bytes.
struct Text {
  const char *Start;
  size_t Length;

  static Text of(StringRef S) { return {S.data(), S.size()}; }
  StringRef ref() const { return {Start, Length}; }
};

// Somewhere in Rust to send bytes.
struct Sink {
  void *Context;
  void (*Write)(void *, Text);

  // Returns false, so that a failure is `return Error.fail(...)`.
  bool fail(const Twine &Message) const {
    Write(Context, Text::of(Message.str()));
    return false;
  }
};

class SinkStream : public raw_ostream {
public:
  explicit SinkStream(Sink To) : To(To) { SetBufferSize(1 << 15); }
  ~SinkStream() override { flush(); }

private:
  void write_impl(const char *Start, size_t Length) override {
    To.Write(To.Context, {Start, Length});
    Position += Length;
  }
  uint64_t current_pos() const override { return Position; }

  Sink To;
  uint64_t Position = 0;
};

struct ProfileChoice {
  bool IsGiven;
  PGOOptions::PGOAction Action;
  PGOOptions::CSPGOAction ContextSensitiveAction;
  Text File, ContextSensitiveFile, RemappingFile, MemoryFile;
  bool DebugInfo, PseudoProbes;
};

// Empty strings and negative numbers leave the choice to the module and to LLVM's options.
struct TargetChoice {
  Text Triple, Cpu, Features;
  int Level, Relocation;
  bool FunctionSections, DataSections;
  ProfileChoice Profile;
};

enum class EventKind : int {
  MayRun,
  PassStarted,
  PassChanged,
  PassUnchanged,
  AnalysisStarted,
  AnalysisFinished,
  Invalidated,
  Freed,
  Walk,
};

// Is told what happens inside a pass. The answer counts only for `MayRun`. `Number` is the node of
// a `Walk`, and the bytes of a result that has been computed or dropped.
struct Observer {
  void *Context = nullptr;
  bool (*Notify)(void *, EventKind, Text Name, Function *, size_t Number) = nullptr;
  // Unless this is set, only `Walk` and `PassStarted` are worth their cost.
  bool WantsEvents = false;
};

// The remarks that a context has recorded, and how it records them.
struct RemarksFile {
  std::string Format, Filter, Bytes;
  std::optional<uint64_t> HotnessThreshold;
  raw_string_ostream Stream{Bytes};
};

// A warning or a remark. The names are empty where they are not known.
struct Diagnostic {
  bool IsWarning;
  std::string Pass, FunctionName, Message;
  // 0 unless it is an optimization remark: 1 applied, 2 missed, 3 analysis.
  uint8_t Optimization = 0;
};

// What a session owns unless it is borrowed from a host. The order is that of construction.
struct Owned {
  ~Owned();

  std::optional<RemarksFile> Remarks;
  LLVMContext Context;
  std::unique_ptr<Module> M;
  std::unique_ptr<TargetMachine> TM;
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  std::optional<StandardInstrumentations> Instrumentations;
};

// How far the last passes went in putting a function into the form that loop passes need.
enum class LoopForm { None, Simplified, Closed };

// A function keeps its identity when its uses go to another.
struct KeepOnReplace : ValueMapConfig<const Function *> {
  enum { FollowRAUW = false };
};

namespace isolate {
struct Worker;
}

// A module with LLVM's caches for it.
struct Session {
  // Also maps class names to pass names, which a host's may not do.
  PassInstrumentationCallbacks Callbacks;
  std::unique_ptr<Owned> Own;
  Module *M = nullptr;
  // Null when a host lent only the function `Only`.
  ModuleAnalysisManager *MAM = nullptr;
  FunctionAnalysisManager *FAM = nullptr;
  Function *Only = nullptr;
  PassInstrumentationCallbacks *HostCallbacks = nullptr;
  std::optional<PassBuilder> Builder;

  std::string Cpu, Features;
  int Level = -1;
  std::optional<Reloc::Model> Relocation;
  bool FunctionSections = false, DataSections = false;
  // Whether the user replaced the module's triple with that of another architecture.
  bool IsRetargeted = false;
  // Whether the module's data layout puts members of its structures where the target's would not.
  bool HasForeignLayout = false;
  std::optional<PGOOptions> Profile;

  Observer Current;
  std::string Errors;
  std::vector<Diagnostic> Diagnostics;
  // The class of the transform that started last. It is empty during code generation.
  StringRef RunningPass;

  // What the passes so far preserved, on the current function and in the current walk.
  PreservedAnalyses InFunction = PreservedAnalyses::all();
  PreservedAnalyses InWalk = PreservedAnalyses::all();
  bool EverChanged = false;

  LoopForm Form = LoopForm::None;
  PreservedAnalyses FormPreserved;

  // The functions of the component that a call-graph pass is running on, while events are wanted.
  SmallVector<WeakVH> Component;
  // While the end of that pass is reported: the other functions that it may have changed.
  SmallSetVector<const Function *, 4> AlsoChanged;

  // The size of each cached result when it was computed, by its function and its class.
  DenseMap<std::pair<const Function *, StringRef>, size_t> ResultBytes;

  // Each intrinsic that the module has been seen to declare, and whether it was later removed.
  StringMap<bool> Intrinsics;

  ValueMap<const Function *, uint64_t, KeepOnReplace> Identities;
  uint64_t NextIdentity = 0;
  // Hashes of what lives as long as the context: types, attribute lists and type-based alias tags.
  DenseMap<const void *, uint64_t> Hashes;

  // In an isolated job: the thread's state, and the functions that are there only to be inlined.
  isolate::Worker *Worker = nullptr;
  SmallPtrSet<const Function *, 16> ReadOnly;
  // In a host: teaches the builder of an isolated job the host's pipelines.
  std::function<void(PassBuilder &)> OfferHostPipeline;

  bool notify(EventKind Kind, StringRef Name, const Function *F, size_t Number = 0) const {
    return Current.Notify(Current.Context, Kind, Text::of(Name), const_cast<Function *>(F), Number);
  }

  StringRef passName(StringRef ClassName) {
    StringRef Name = Callbacks.getPassNameForClassName(ClassName);
    // LLVM registers no name for the instances of these two templates.
    if (ClassName.starts_with("RequireAnalysisPass<"))
      return "require";
    if (ClassName.starts_with("InvalidateAnalysisPass<"))
      return "invalidate";
    ClassName.consume_front("(anonymous namespace)::");
    return Name.empty() ? ClassName : Name;
  }

  // An error that LLVM reports through the context does not stop the pass; it is picked up here.
  bool succeeded(Sink Error) {
    return Errors.empty() || Error.fail(std::exchange(Errors, {}));
  }
};

using ModulePassObject = detail::PassConcept<Module, ModuleAnalysisManager>;
using FunctionPassObject = detail::PassConcept<Function, FunctionAnalysisManager>;

enum class NodeKind : int {
  ModulePass,
  FunctionPass,
  // A walk over functions; its children are function passes and loop walks.
  Functions,
  // LLVM's walk over a function's loops; its children are nested passes.
  Loops,
  // LLVM's walk over the call graph; its children are nested passes and walks over functions.
  CallGraph,
  // A pass that LLVM's adaptor calls.
  Nested,
};

struct Node {
  NodeKind Kind;
  unsigned Depth;
  std::string Spelling;
  bool Required = true;
  bool EagerlyInvalidates = false;
  std::unique_ptr<ModulePassObject> OnModule = nullptr;
  std::unique_ptr<FunctionPassObject> OnFunction = nullptr;
};

// A tree of LLVM's pass objects, in preorder.
using Pipeline = std::vector<Node>;

// Without RTTI for passes, the class name tells the type.
template <typename PassT, typename UnitT, typename ManagerT, typename... ExtraT>
PassT *passAs(detail::PassConcept<UnitT, ManagerT, ExtraT...> &Pass, StringRef NamePrefix) {
  if (!Pass.name().starts_with(NamePrefix))
    return nullptr;
  return &static_cast<detail::PassModel<UnitT, PassT, ManagerT, ExtraT...> &>(Pass).Pass;
}

// A pass that only drops an analysis, as `invalidate<aa>` does, has not changed the IR.
inline bool claimsChange(const PreservedAnalyses &Preserved) {
  return !Preserved.PreservedIDs.contains(&PreservedAnalyses::AllAnalysesKey);
}

// setup.cpp
extern std::atomic<bool> IsHosted;
void initializeLlvm();
bool isGiven(StringRef OptionName);
void registerPlugins(PassBuilder &);
// machine.cpp
Expected<std::unique_ptr<TargetMachine>> machineForPasses(const Session &, const Triple &);
Expected<std::unique_ptr<TargetMachine>> machineForCode(const Session &, const Module &);
void checkLayout(Session &, const TargetMachine &);
Error adoptLayout(const Session &, Module &, const TargetMachine &);
// diagnostics.cpp
void collectDiagnostic(const DiagnosticInfo *, void *Session);
void forgiveSymbolTableErrors(Session &);
// memory.cpp
size_t measureNewResult(Session &, StringRef ClassName, const Any &Unit);
size_t takeResultBytes(Session &, StringRef ClassName, const Function *);
// write.cpp
std::unique_ptr<Module> exactCopy(const Module &);
// read.cpp
std::unique_ptr<Module> parseText(StringRef Source, StringRef Name, LLVMContext &, SMDiagnostic &,
                                  DataLayoutCallbackTy, AsmParserContext *Places = nullptr);
inline std::optional<std::string> layoutAsGiven(StringRef, StringRef) { return std::nullopt; }
// session.cpp
std::unique_ptr<Session> newOwnedSession();
bool setUpAnalyses(Session &, Sink Error);
// observe.cpp
void observe(Session &, PassInstrumentationCallbacks &);
void stopObserving(PassInstrumentationCallbacks &);
void reportCached(Session &, Function &, EventKind);
void reportCached(Session &, Module &, EventKind);
// run.cpp
PreservedAnalyses takeFunctionResult(Session &);

} // namespace passdag
