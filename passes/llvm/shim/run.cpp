// Calls one pass object, and keeps LLVM's caches exactly as LLVM's own managers would.
//
// Some passes act differently when an analysis happens to be cached, so the output equals that
// of `opt` only if each result is dropped at the same moment. LLVM invalidates after each pass,
// again after each function, and again after the walk over all of them.
#include "shim.h"

#include "llvm/Support/SaveAndRestore.h"

namespace passdag {

enum class Outcome : int { Failed, Skipped, Unchanged, Changed };

namespace {

// Stands in for a loop walk's own `loop-simplify` and `lcssa`, which have just run.
struct FormPassAdaptor : PassInfoMixin<FormPassAdaptor> {
  explicit FormPassAdaptor(PreservedAnalyses Preserved) : Preserved(std::move(Preserved)) {}
  static bool isRequired() { return true; }
  PreservedAnalyses run(Function &, FunctionAnalysisManager &) { return Preserved; }

  PreservedAnalyses Preserved;
};

// Whether only our own callbacks and LLVM's rule for `optnone` are registered. A host, a plugin or
// an option such as -print-after adds others.
bool hasPlainCallbacks(const Session &S) {
  const PassInstrumentationCallbacks &All = S.Callbacks;
  return S.Own && All.ShouldRunOptionalPassCallbacks.size() == 2 &&
         All.BeforeSkippedPassCallbacks.empty() && All.BeforeNonSkippedPassCallbacks.size() == 1 &&
         All.AfterPassCallbacks.size() == 1;
}

bool isOptimizedFunction(const Function &F) { return !F.hasOptNone(); }
bool isOptimizedFunction(const Module &) { return false; }

// Rust itself reports the pass that it calls, so the observer is told only what is inside.
template <typename UnitT, typename PassT, typename RunT>
std::optional<PreservedAnalyses> runInstrumented(Session &S, PassT &Pass, UnitT &Unit,
                                                 AnalysisManager<UnitT> &Manager,
                                                 const Observer &Events, RunT Run) {
  SaveAndRestore Outer(S.Current, Observer());
  PassInstrumentation Instrumentation;
  // Each callback allocates, which together takes longer than a pass that finds nothing to do.
  if (isOptimizedFunction(Unit) && hasPlainCallbacks(S))
    S.RunningPass = Pass.name();
  else
    Instrumentation = Manager.template getResult<PassInstrumentationAnalysis>(Unit);
  if (!Instrumentation.template runBeforePass<UnitT>(Pass, Unit))
    return std::nullopt;
  S.Current = Events;
  PreservedAnalyses Preserved = Run();
  Manager.invalidate(Unit, Preserved);
  S.Current = Observer();
  Instrumentation.template runAfterPass<UnitT>(Pass, Unit, Preserved);
  S.EverChanged |= claimsChange(Preserved);
  return Preserved;
}

Outcome outcome(Session &S, const std::optional<PreservedAnalyses> &Preserved, Sink Error) {
  if (!S.succeeded(Error))
    return Outcome::Failed;
  if (!Preserved)
    return Outcome::Skipped;
  return claimsChange(*Preserved) ? Outcome::Changed : Outcome::Unchanged;
}

// Neither pass is idempotent, so the walk repeats them only if they were not the last to run.
PreservedAnalyses runLoopWalk(Session &S, FunctionToLoopPassAdaptor &Walk, Function &F) {
  if (S.Form != LoopForm::Closed)
    return Walk.run(F, *S.FAM);
  S.FormPreserved.preserveSet<AllAnalysesOn<Function>>();
  FunctionPassManager Done;
  Done.addPass(FormPassAdaptor(S.FormPreserved));
  std::swap(Walk.LoopCanonicalizationFPM, Done);
  PreservedAnalyses Preserved = Walk.run(F, *S.FAM);
  std::swap(Walk.LoopCanonicalizationFPM, Done);
  return Preserved;
}

void trackLoopForm(Session &S, StringRef ClassName, const PreservedAnalyses &Preserved) {
  if (ClassName == "LoopSimplifyPass") {
    S.Form = LoopForm::Simplified;
    S.FormPreserved = Preserved;
  } else if (ClassName == "LCSSAPass" && S.Form == LoopForm::Simplified) {
    S.Form = LoopForm::Closed;
    S.FormPreserved.intersect(Preserved);
  } else {
    S.Form = LoopForm::None;
  }
}

// Losing the proxy empties the functions' cache without a word to the instrumentation.
void reportLostProxy(Session &S, const PreservedAnalyses &Preserved) {
  auto Proxy = Preserved.getChecker<FunctionAnalysisManagerModuleProxy>();
  if (S.Current.WantsEvents && !Proxy.preserved() && !Proxy.preservedSet<AllAnalysesOn<Module>>())
    for (Function &F : *S.M)
      reportCached(S, F, EventKind::Invalidated);
}

// The proxy passes the module's invalidations on to the functions, but only while it is cached.
void keepProxy(Session &S) { S.MAM->getResult<FunctionAnalysisManagerModuleProxy>(*S.M); }

} // namespace

PreservedAnalyses takeFunctionResult(Session &S) {
  S.Form = LoopForm::None;
  PreservedAnalyses Preserved = std::exchange(S.InFunction, PreservedAnalyses::all());
  Preserved.preserveSet<AllAnalysesOn<Function>>();
  return Preserved;
}

extern "C" Outcome passdag_run_on_module(Session *S, Pipeline *Nodes, size_t Index,
                                         Observer Events, Sink Error) {
  if (!S->MAM) {
    Error.fail("the host lent one function, so no module pass can run");
    return Outcome::Failed;
  }
  ModulePassObject &Pass = *(*Nodes)[Index].OnModule;
  auto Preserved = runInstrumented(*S, Pass, *S->M, *S->MAM, Events, [&] {
    PreservedAnalyses Result = Pass.run(*S->M, *S->MAM);
    reportLostProxy(*S, Result);
    return Result;
  });
  keepProxy(*S);
  return outcome(*S, Preserved, Error);
}

extern "C" Outcome passdag_run_on_function(Session *S, Pipeline *Nodes, size_t Index, Function *F,
                                           Observer Events, Sink Error) {
  Node &N = (*Nodes)[Index];
  FunctionPassObject &Pass = *N.OnFunction;
  auto Preserved = runInstrumented(*S, Pass, *F, *S->FAM, Events, [&] {
    if (N.Kind == NodeKind::Loops)
      return runLoopWalk(*S, *passAs<FunctionToLoopPassAdaptor>(Pass, ""), *F);
    return Pass.run(*F, *S->FAM);
  });
  trackLoopForm(*S, Pass.name(), Preserved.value_or(PreservedAnalyses::all()));
  if (Preserved)
    S->InFunction.intersect(*Preserved);
  return outcome(*S, Preserved, Error);
}

// Ends the visit to one function by a walk that is not LLVM's own.
extern "C" void passdag_end_function(Session *S, Function *F, bool Eager, Observer Events) {
  SaveAndRestore Outer(S->Current, Events);
  PreservedAnalyses Preserved = takeFunctionResult(*S);
  S->FAM->invalidate(*F, Eager ? PreservedAnalyses::none() : Preserved);
  S->InWalk.intersect(std::move(Preserved));
}

extern "C" void passdag_end_walk(Session *S, Observer Events) {
  SaveAndRestore Outer(S->Current, Events);
  PreservedAnalyses Preserved = std::exchange(S->InWalk, PreservedAnalyses::all());
  Preserved.preserveSet<AllAnalysesOn<Function>>();
  Preserved.preserve<FunctionAnalysisManagerModuleProxy>();
  if (S->MAM)
    S->MAM->invalidate(*S->M, Preserved);
}

// Tells LLVM of a change made from outside, to `F` or else to the whole module.
extern "C" void passdag_note_change(Session *S, Function *F, bool KeepsCfg, Observer Events) {
  SaveAndRestore Outer(S->Current, Events);
  S->EverChanged = true;
  S->Form = LoopForm::None;
  PreservedAnalyses Preserved = PreservedAnalyses::none();
  if (KeepsCfg)
    Preserved.preserveSet<CFGAnalyses>();
  if (F) {
    S->FAM->invalidate(*F, Preserved);
    S->InFunction.intersect(std::move(Preserved));
  } else if (S->MAM) {
    reportLostProxy(*S, Preserved);
    S->MAM->invalidate(*S->M, Preserved);
    keepProxy(*S);
  }
}

extern "C" void passdag_free_analyses(Session *S, Function *F, Observer Events) {
  // A host goes on to run passes of its own.
  if (!S->Own)
    return;
  SaveAndRestore Outer(S->Current, Events);
  if (Events.WantsEvents)
    reportCached(*S, *F, EventKind::Freed);
  S->Current = Observer();
  // Clearing alone would drop the loop analyses of every other function too.
  S->FAM->invalidate(*F, PreservedAnalyses::none());
  S->FAM->clear(*F, F->getName());
}

extern "C" void passdag_free_module_analyses(Session *S, Observer Events) {
  if (!S->Own)
    return;
  SaveAndRestore Outer(S->Current, Events);
  if (Events.WantsEvents) {
    for (Function &F : *S->M)
      reportCached(*S, F, EventKind::Freed);
    reportCached(*S, *S->M, EventKind::Freed);
  }
  // The results for smaller units may point into those for larger ones, so they go first.
  S->Own->LAM.clear();
  S->Own->FAM.clear();
  S->Own->CGAM.clear();
  S->Own->MAM.clear();
  keepProxy(*S);
}

} // namespace passdag
