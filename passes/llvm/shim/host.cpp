// Lets a host such as clang or opt run Rust code as one of its function passes.
#include "shim.h"

namespace passdag {

struct Guest {
  // The pipeline to run just before the vectorizers of -O2 and -O3.
  const char *BeforeVectorizers;
  bool (*Knows)(Text Pipeline);
  // Says whether the function changed.
  bool (*Run)(Text Pipeline, Function *, FunctionAnalysisManager *, PassBuilder *);
};

struct GuestPass : PassInfoMixin<GuestPass> {
  const Guest *Code;
  PassBuilder *Host;
  std::string Pipeline;

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    bool Changed = Code->Run(Text::of(Pipeline), &F, &FAM, Host);
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }

  void printPipeline(raw_ostream &Out, function_ref<StringRef(StringRef)>) { Out << Pipeline; }
};

extern "C" void passdag_fail_host(Function *F, Text Message) {
  F->getContext().emitError(Message.ref());
}

extern "C" void passdag_join_host(PassBuilder *Host, const Guest *Code) {
  IsHosted = true;
  Host->registerPipelineParsingCallback(
      [=](StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement> Inner) {
        bool Known = Inner.empty() && Code->Knows(Text::of(Name));
        if (Known)
          Passes.addPass(GuestPass{{}, Code, Host, Name.str()});
        return Known;
      });
  Host->registerVectorizerStartEPCallback([=](FunctionPassManager &Passes, OptimizationLevel Level) {
    if (Level.getSpeedupLevel() >= 2 && !Level.isOptimizingForSize())
      Passes.addPass(GuestPass{{}, Code, Host, Code->BeforeVectorizers});
  });
}

} // namespace passdag
