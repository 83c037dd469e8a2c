// Takes the pipeline that LLVM builds from a text apart into its pass objects.
//
// Printing the pipeline and parsing the pieces would be simpler, but the text omits settings
// such as the inliner's thresholds.
#include "shim.h"

#include "llvm/Analysis/InlineAdvisor.h"
#include "llvm/Analysis/ReplayInlineAdvisor.h"

namespace passdag {
namespace {

using CallGraphPassObject = ModuleToPostOrderCGSCCPassAdaptor::PassConceptT;

// Stands where a call-graph walk had a function pipeline, and has Rust run that pipeline.
struct WalkPassAdaptor : PassInfoMixin<WalkPassAdaptor> {
  WalkPassAdaptor(Session &S, size_t Node) : S(&S), Node(Node) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    if (S->ReadOnly.contains(&F))
      return PreservedAnalyses::all();
    S->notify(EventKind::Walk, "", &F, Node);
    return takeFunctionResult(*S);
  }

  Session *S;
  size_t Node;
};

// The first thing that LLVM's inliner wrapper does: it sets the thresholds for `inline`.
struct CreateInlineAdvisor : PassInfoMixin<CreateInlineAdvisor> {
  explicit CreateInlineAdvisor(const ModuleInlinerWrapperPass &Wrapper)
      : Params(Wrapper.Params), Context(Wrapper.IC), Mode(Wrapper.Mode) {}
  static bool isRequired() { return true; }

  void printPipeline(raw_ostream &Out, function_ref<StringRef(StringRef)>) {
    Out << "require<inline-advisor>";
  }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    if (!MAM.getResult<InlineAdvisorAnalysis>(M).tryCreate(Params, Mode, {}, Context))
      M.getContext().emitError("this LLVM was built without the requested inline advisor");
    return PreservedAnalyses::all();
  }

  InlineParams Params;
  InlineContext Context;
  InliningAdvisorMode Mode;
};

class Expander {
public:
  Expander(Session &S, Pipeline &Nodes) : S(S), Nodes(Nodes) {}

  void modulePasses(ModulePassManager &Passes) {
    for (auto &Pass : Passes.Passes)
      modulePass(std::move(Pass));
  }

private:
  void modulePass(std::unique_ptr<ModulePassObject> Pass) {
    if (auto *Passes = passAs<ModulePassManager>(*Pass, "PassManager<"))
      return modulePasses(*Passes);
    if (auto *Walk = passAs<ModuleToFunctionPassAdaptor>(*Pass, "ModuleToFunctionPassAdaptor"))
      return functions(std::move(Walk->Pass), Walk->EagerlyInvalidate, 0);
    // The settings for replaying inlining are private to the wrapper, which then stays whole.
    // So it does for LLVM's own bisection, which counts it as one of its steps.
    auto *Wrapper = passAs<ModuleInlinerWrapperPass>(*Pass, "ModuleInlinerWrapperPass");
    if (Wrapper && !isGiven("cgscc-inline-replay") && !isGiven("opt-bisect-limit"))
      return inlinerWrapper(*Wrapper);

    auto *Walk =
        passAs<ModuleToPostOrderCGSCCPassAdaptor>(*Pass, "ModuleToPostOrderCGSCCPassAdaptor");
    add(Walk ? NodeKind::CallGraph : NodeKind::ModulePass, *Pass, 0).OnModule = std::move(Pass);
    if (Walk)
      callGraphPass(*Walk->Pass);
  }

  // Lays out the steps that the wrapper takes when it runs.
  void inlinerWrapper(ModuleInlinerWrapperPass &Wrapper) {
    ModulePassManager Steps;
    Steps.addPass(CreateInlineAdvisor(Wrapper));
    Steps.addPass(std::move(Wrapper.MPM));
    if (Wrapper.MaxDevirtIterations == 0)
      Steps.addPass(createModuleToPostOrderCGSCCPassAdaptor(std::move(Wrapper.PM)));
    else
      Steps.addPass(createModuleToPostOrderCGSCCPassAdaptor(
          createDevirtSCCRepeatedPass(std::move(Wrapper.PM), Wrapper.MaxDevirtIterations)));
    Steps.addPass(std::move(Wrapper.AfterCGMPM));
    if (!isGiven("keep-inline-advisor-for-printing"))
      Steps.addPass(InvalidateAnalysisPass<InlineAdvisorAnalysis>());
    modulePasses(Steps);
  }

  void callGraphPass(CallGraphPassObject &Pass) {
    if (auto *Passes = passAs<CGSCCPassManager>(Pass, "PassManager<")) {
      for (auto &Inner : Passes->Passes)
        callGraphPass(*Inner);
    } else if (auto *Repeat = passAs<DevirtSCCRepeatedPass>(Pass, "DevirtSCCRepeatedPass")) {
      callGraphPass(*Repeat->Pass);
    } else if (auto *Walk = passAs<CGSCCToFunctionPassAdaptor>(Pass, "CGSCCToFunctionPassAdaptor")) {
      using Model = detail::PassModel<Function, WalkPassAdaptor, FunctionAnalysisManager>;
      auto StandIn = std::make_unique<Model>(WalkPassAdaptor(S, Nodes.size()));
      functions(std::exchange(Walk->Pass, std::move(StandIn)), Walk->EagerlyInvalidate, 1);
    } else {
      add(NodeKind::Nested, Pass, 1);
    }
  }

  void functions(std::unique_ptr<FunctionPassObject> Body, bool Eager, unsigned Depth) {
    Nodes.push_back({NodeKind::Functions, Depth, "function", true, Eager});
    functionPass(std::move(Body), Depth + 1);
  }

  void functionPass(std::unique_ptr<FunctionPassObject> Pass, unsigned Depth) {
    if (auto *Passes = passAs<FunctionPassManager>(*Pass, "PassManager<")) {
      for (auto &Inner : Passes->Passes)
        functionPass(std::move(Inner), Depth);
      return;
    }
    auto *Walk = passAs<FunctionToLoopPassAdaptor>(*Pass, "FunctionToLoopPassAdaptor");
    size_t Index = Nodes.size();
    add(Walk ? NodeKind::Loops : NodeKind::FunctionPass, *Pass, Depth);
    if (Walk) {
      loopPass(*Walk->Pass, *Walk, Depth + 1);
      Nodes[Index].Spelling = spell(*Pass);
    }
    Nodes[Index].OnFunction = std::move(Pass);
  }

  template <typename PassT> void loopPass(PassT &Pass, FunctionToLoopPassAdaptor &Walk, unsigned Depth) {
    if constexpr (std::is_same_v<PassT, FunctionToLoopPassAdaptor::PassConceptT>)
      if (auto *Passes = passAs<LoopPassManager>(Pass, "PassManager<")) {
        size_t NextLoop = 0, NextNest = 0;
        for (size_t I = 0; I < Passes->IsLoopNestPass.size(); ++I) {
          if (Passes->IsLoopNestPass[I])
            loopPass(*Passes->LoopNestPasses[NextNest++], Walk, Depth);
          else
            loopPass(*Passes->LoopPasses[NextLoop++], Walk, Depth);
        }
        return;
      }
    add(NodeKind::Nested, Pass, Depth);
    // These two abort in a walk that does not keep MemorySSA.
    Walk.UseMemorySSA |= Pass.name() == "LICMPass" || Pass.name() == "LNICMPass";
  }

  template <typename PassT> Node &add(NodeKind Kind, PassT &Pass, unsigned Depth) {
    Nodes.push_back({Kind, Depth, spell(Pass), Pass.isRequired()});
    return Nodes.back();
  }

  template <typename PassT> std::string spell(PassT &Pass) {
    std::string Spelling;
    raw_string_ostream Out(Spelling);
    Pass.printPipeline(Out, [&](StringRef ClassName) { return S.passName(ClassName); });
    return Spelling;
  }

  Session &S;
  Pipeline &Nodes;
};

} // namespace

struct NodeView {
  NodeKind Kind;
  unsigned Depth;
  Text Spelling;
  bool Required, EagerlyInvalidates;
};

extern "C" Pipeline *passdag_expand(Session *S, Text Source, Sink Error) {
  ModulePassManager Passes;
  if (auto Failure = S->Builder->parsePassPipeline(Passes, Source.ref())) {
    Error.fail(toString(std::move(Failure)));
    return nullptr;
  }
  auto *Nodes = new Pipeline;
  Expander(*S, *Nodes).modulePasses(Passes);
  return Nodes;
}

extern "C" bool passdag_node(const Pipeline *Nodes, size_t Index, NodeView *View) {
  if (Index >= Nodes->size())
    return false;
  const Node &N = (*Nodes)[Index];
  *View = {N.Kind, N.Depth, Text::of(N.Spelling), N.Required, N.EagerlyInvalidates};
  return true;
}

extern "C" void passdag_free_pipeline(Pipeline *Nodes) { delete Nodes; }

} // namespace passdag
