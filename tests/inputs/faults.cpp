// A pass plugin for `opt`, with one sound pass and several planted faults.
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace llvm;

static cl::opt<std::string> Victim("victim", cl::init("gcd"));
static cl::opt<std::string> Planted("plant", cl::desc("The pass to add to default pipelines"));

template <typename PassT> struct OnVictim : PassInfoMixin<PassT> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    return F.getName() == Victim ? PassT::strike(F, FAM) : PreservedAnalyses::all();
  }
};

struct MarkCold : OnVictim<MarkCold> {
  static PreservedAnalyses strike(Function &F, FunctionAnalysisManager &) {
    F.addFnAttr(Attribute::Cold);
    return PreservedAnalyses::none();
  }
};

struct Miscompile : OnVictim<Miscompile> {
  static PreservedAnalyses strike(Function &F, FunctionAnalysisManager &) {
    for (Instruction &I : instructions(F))
      if (isa<ReturnInst>(I))
        I.setOperand(0, ConstantInt::get(F.getReturnType(), 77));
    return PreservedAnalyses::none();
  }
};

struct FalseUnchanged : OnVictim<FalseUnchanged> {
  static PreservedAnalyses strike(Function &F, FunctionAnalysisManager &FAM) {
    Miscompile::strike(F, FAM);
    return PreservedAnalyses::all();
  }
};

struct FalsePreserves : OnVictim<FalsePreserves> {
  static PreservedAnalyses strike(Function &F, FunctionAnalysisManager &FAM) {
    FAM.getResult<DominatorTreeAnalysis>(F);
    F.front().splitBasicBlock(F.front().getTerminator());
    return PreservedAnalyses::none().preserve<DominatorTreeAnalysis>();
  }
};

struct BreakIr : OnVictim<BreakIr> {
  static PreservedAnalyses strike(Function &F, FunctionAnalysisManager &) {
    new UnreachableInst(F.getContext(), F.front().begin());
    return PreservedAnalyses::none();
  }
};

struct Complain : OnVictim<Complain> {
  static PreservedAnalyses strike(Function &F, FunctionAnalysisManager &) {
    F.getContext().emitError("planted complaint");
    return PreservedAnalyses::all();
  }
};

struct Abort : OnVictim<Abort> {
  static PreservedAnalyses strike(Function &, FunctionAnalysisManager &) {
    report_fatal_error("planted abort");
  }
};

struct Segfault : OnVictim<Segfault> {
  static PreservedAnalyses strike(Function &, FunctionAnalysisManager &) {
    *static_cast<volatile int *>(nullptr) = 0;
    return PreservedAnalyses::all();
  }
};

struct LoopSegfault : PassInfoMixin<LoopSegfault> {
  PreservedAnalyses run(Loop &L, LoopAnalysisManager &, LoopStandardAnalysisResults &,
                        LPMUpdater &) {
    if (L.getHeader()->getParent()->getName() == Victim)
      *static_cast<volatile int *>(nullptr) = 0;
    return PreservedAnalyses::all();
  }
};

// It strikes when it runs on the victim, or with `AsCaller` on a function that the victim calls.
template <bool AsCaller> struct ComponentBreakIr : PassInfoMixin<ComponentBreakIr<AsCaller>> {
  PreservedAnalyses run(LazyCallGraph::SCC &Component, CGSCCAnalysisManager &, LazyCallGraph &,
                        CGSCCUpdateResult &) {
    for (LazyCallGraph::Node &Member : Component) {
      Function *F = &Member.getFunction();
      if (AsCaller)
        F = F->hasOneUse() ? cast<Instruction>(F->user_back())->getFunction() : nullptr;
      if (F && F->getName() == Victim) {
        new UnreachableInst(F->getContext(), F->front().begin());
        return PreservedAnalyses::none();
      }
    }
    return PreservedAnalyses::all();
  }
};

// The next three strike any function, but only at a pattern that earlier passes make.
struct AbortOnMin : PassInfoMixin<AbortOnMin> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    using namespace PatternMatch;
    for (Instruction &I : instructions(F))
      if (isa<CallInst>(I) && match(&I, m_c_UMin(m_Sub(m_Value(), m_Value()), m_Value())))
        report_fatal_error("cannot take the minimum of a difference");
    return PreservedAnalyses::all();
  }
};

struct SwapSelect : PassInfoMixin<SwapSelect> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    for (Instruction &I : instructions(F))
      if (auto *Select = dyn_cast<SelectInst>(&I); Select && isa<PHINode>(Select->getFalseValue()))
        Select->swapValues();
    return PreservedAnalyses::none();
  }
};

namespace {
// As in many plugins, LLVM is not told the name that goes with this class.
struct PointerWalkPass : PassInfoMixin<PointerWalkPass> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    for (Instruction &I : instructions(F))
      if (auto *Step = dyn_cast<GetElementPtrInst>(&I))
        if (auto *Phi = dyn_cast<PHINode>(Step->getPointerOperand()); Phi && is_contained(Phi->incoming_values(), Step))
          *static_cast<volatile int *>(nullptr) = 0;
    return PreservedAnalyses::all();
  }
};
} // namespace

template <typename PassT, typename ManagerT = FunctionPassManager>
static void offer(PassBuilder &Builder, StringRef Name, bool IsNamed = true) {
  if (auto *Callbacks = Builder.getPassInstrumentationCallbacks(); Callbacks && IsNamed)
    Callbacks->addClassToPassName(PassT::name(), Name);
  Builder.registerPipelineParsingCallback(
      [=](StringRef Given, ManagerT &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Given == Name)
          Passes.addPass(PassT());
        return Given == Name;
      });
}

static void registerPasses(PassBuilder &Builder) {
  offer<MarkCold>(Builder, "mark-cold");
  offer<Miscompile>(Builder, "miscompile");
  offer<FalseUnchanged>(Builder, "false-unchanged");
  offer<FalsePreserves>(Builder, "false-preserves");
  offer<BreakIr>(Builder, "break-ir");
  offer<Complain>(Builder, "complain");
  offer<Abort>(Builder, "abort");
  offer<Segfault>(Builder, "segfault");
  offer<AbortOnMin>(Builder, "abort-on-min");
  offer<SwapSelect>(Builder, "swap-select");
  offer<PointerWalkPass>(Builder, "pointer-walk", false);
  offer<LoopSegfault, LoopPassManager>(Builder, "loop-segfault");
  offer<ComponentBreakIr<false>, CGSCCPassManager>(Builder, "break-member");
  offer<ComponentBreakIr<true>, CGSCCPassManager>(Builder, "break-caller");
  // This point lies in the function pipeline inside the inliner's walk over the call graph.
  Builder.registerScalarOptimizerLateEPCallback(
      [&Builder](FunctionPassManager &Passes, OptimizationLevel) {
        if (!Planted.empty())
          cantFail(Builder.parsePassPipeline(Passes, Planted));
      });
}

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "faults", "1", registerPasses};
}
