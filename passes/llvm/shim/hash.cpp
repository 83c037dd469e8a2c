// Hashes of IR that see everything which a pass can change, except the names of local values
// and the order of use lists. LLVM's own structural hash ignores alignment, flags, attributes
// and metadata.
//
// They depend on content alone, so equal IR in two contexts has equal hashes.
#include "shim.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/xxhash.h"

namespace passdag {
namespace {

struct Digest {
  template <typename WordT, typename = std::enable_if_t<std::is_convertible_v<WordT, uint64_t>>>
  Digest &operator<<(WordT Word) {
    unsigned __int128 Product = (unsigned __int128)(State ^ uint64_t(Word)) * 0x9e3779b97f4a7c15u;
    State = (uint64_t(Product) ^ uint64_t(Product >> 64)) + 0x2545f4914f6cdd1du;
    return *this;
  }
  Digest &operator<<(StringRef Bytes) { return *this << xxh3_64bits(Bytes); }
  Digest &operator<<(const APInt &Number) {
    for (unsigned I = 0; I < Number.getNumWords(); ++I)
      *this << Number.getRawData()[I];
    return *this;
  }
  operator uint64_t() const { return State; }

  uint64_t State = 0x243f6a8885a308d3u;
};

class Hasher {
public:
  explicit Hasher(Session &S) : S(S) {}

  // `WithNaming` adds how many of the local values have a name.
  uint64_t function(const Function &F, bool WithNaming) {
    // Operands may refer to what comes later, so all get their numbers first. These go where LLVM
    // caches the order within a block, which saves a table; it asks only that they rise.
    unsigned Number = F.arg_size();
    for (const BasicBlock &Block : F)
      for (const Instruction &I : Block)
        I.Order = ++Number;
    Digest D;
    D << signature(F);
    uint64_t Named = count_if(F.args(), [](const Argument &A) { return A.hasName(); });
    for (const BasicBlock &Block : F) {
      Named += Block.hasName();
      for (const Instruction &I : Block) {
        D << instruction(I);
        Named += I.hasName();
      }
    }
    if (WithNaming)
      D << Named;
    return D;
  }

  // All of the module but the functions' bodies. Declarations come and go as passes need
  // intrinsics, and count with the functions that use them.
  uint64_t interface(const Module &M) {
    Digest D;
    D << M.getTargetTriple().str() << M.getDataLayoutStr() << M.getModuleInlineAsm();
    for (const Function &F : M)
      if (!F.isIntrinsic())
        D << signature(F);
    for (const GlobalVariable &V : M.globals())
      D << object(V) << V.isConstant() << V.isExternallyInitialized()
        << V.getAttributes().getAsString();
    for (const GlobalAlias &Alias : M.aliases())
      D << global(Alias);
    for (const GlobalIFunc &Resolver : M.ifuncs())
      D << object(Resolver);
    for (const NamedMDNode &Named : M.named_metadata()) {
      D << Named.getName();
      for (const MDNode *Node : Named.operands())
        D << metadata(Node);
    }
    return D;
  }

  uint64_t signature(const Function &F) {
    return Digest() << object(F) << F.getCallingConv() << attributes(F.getAttributes())
                    << F.isDeclaration() << (F.hasGC() ? StringRef(F.getGC()) : "");
  }

private:
  uint64_t object(const GlobalObject &G) {
    Digest D;
    D << global(G) << G.getSection() << encode(G.getAlign());
    if (const Comdat *Group = G.getComdat())
      D << Group->getName() << Group->getSelectionKind();
    SmallVector<std::pair<unsigned, MDNode *>, 4> Attached;
    G.getAllMetadata(Attached);
    return D << attachments(Attached);
  }

  uint64_t global(const GlobalValue &G) {
    Digest D;
    D << G.getName() << type(G.getValueType()) << type(G.getType()) << G.getLinkage()
      << G.getVisibility() << unsigned(G.getUnnamedAddr()) << G.getDLLStorageClass()
      << G.getThreadLocalMode() << G.isDSOLocal() << G.getPartition();
    for (const Value *Operand : G.operands())
      D << value(Operand);
    return D;
  }

  uint64_t instruction(const Instruction &I) {
    Digest D;
    // The two packed fields hold flags, alignment, predicate, ordering and calling convention.
    D << I.getOpcode() << type(I.getType()) << I.getRawSubclassOptionalData()
      << I.Value::getSubclassDataFromValue() << particulars(I);
    for (const Value *Operand : I.operands())
      D << value(Operand);
    if (I.hasMetadata()) {
      SmallVector<std::pair<unsigned, MDNode *>, 4> Attached;
      I.getAllMetadata(Attached);
      D << attachments(Attached);
    }
    for (const DbgRecord &Record : I.getDbgRecordRange()) {
      D << metadata(Record.getDebugLoc().get());
      if (auto *Variable = dyn_cast<DbgVariableRecord>(&Record))
        D << unsigned(Variable->getType()) << metadata(Variable->getRawLocation())
          << metadata(Variable->getRawVariable()) << metadata(Variable->getRawExpression());
    }
    return D;
  }

  // What an instruction holds outside its operands and packed fields.
  uint64_t particulars(const Instruction &I) {
    Digest D;
    if (auto *Gep = dyn_cast<GetElementPtrInst>(&I)) {
      D << type(Gep->getSourceElementType());
    } else if (auto *Call = dyn_cast<CallBase>(&I)) {
      D << type(Call->getFunctionType()) << attributes(Call->getAttributes());
      for (const CallBase::BundleOpInfo &Bundle : Call->bundle_op_infos())
        D << Bundle.Tag->getKey() << Bundle.Begin << Bundle.End;
    } else if (auto *Phi = dyn_cast<PHINode>(&I)) {
      for (const BasicBlock *Block : Phi->blocks())
        D << value(Block);
    } else if (auto *Alloca = dyn_cast<AllocaInst>(&I)) {
      D << type(Alloca->getAllocatedType());
    } else if (auto *Switch = dyn_cast<SwitchInst>(&I)) {
      for (auto Case : Switch->cases())
        D << Case.getCaseValue()->getValue();
    } else if (auto *Shuffle = dyn_cast<ShuffleVectorInst>(&I)) {
      for (int Lane : Shuffle->getShuffleMask())
        D << Lane;
    } else if (auto *Extract = dyn_cast<ExtractValueInst>(&I)) {
      for (unsigned Index : Extract->indices())
        D << Index;
    } else if (auto *Insert = dyn_cast<InsertValueInst>(&I)) {
      for (unsigned Index : Insert->indices())
        D << Index;
    } else if (I.isAtomic()) {
      D << getAtomicSyncScopeID(&I).value_or(0);
    }
    return D;
  }

  LLVM_ATTRIBUTE_ALWAYS_INLINE uint64_t value(const Value *V) {
    if (!V)
      return 0;
    if (auto *I = dyn_cast<Instruction>(V))
      return I->Order;
    if (auto *A = dyn_cast<Argument>(V))
      return A->getArgNo() + 1;
    if (auto *Block = dyn_cast<BasicBlock>(V))
      return Block->empty() ? 0 : uint64_t(Block->front().Order) << 32;
    return constant(V);
  }

  uint64_t constant(const Value *V) {
    if (auto *Integer = dyn_cast<ConstantInt>(V))
      return Digest() << type(V->getType()) << Integer->getValue();
    if (auto Known = Values.find(V); Known != Values.end())
      return Known->second;
    uint64_t Hash = nonLocal(*V);
    return Values[V] = Hash;
  }

  uint64_t nonLocal(const Value &V) {
    Digest D;
    D << V.getValueID() << type(V.getType());
    if (auto *G = dyn_cast<GlobalValue>(&V))
      return G->hasName() ? D << G->getName() : D << positionAmongUnnamed(*G);
    if (auto *Float = dyn_cast<ConstantFP>(&V))
      return D << Float->getValue().bitcastToAPInt();
    if (auto *Data = dyn_cast<ConstantDataSequential>(&V))
      return D << Data->getRawDataValues();
    if (auto *Wrapped = dyn_cast<MetadataAsValue>(&V))
      return D << metadata(Wrapped->getMetadata());
    if (auto *Asm = dyn_cast<InlineAsm>(&V))
      return D << Asm->getAsmString() << Asm->getConstraintString() << Asm->hasSideEffects()
               << Asm->isAlignStack() << Asm->getDialect() << Asm->canThrow();
    if (auto *Address = dyn_cast<BlockAddress>(&V)) {
      const Function *F = Address->getFunction();
      const BasicBlock *Block = Address->getBasicBlock();
      return D << value(F) << std::distance(F->begin(), Block->getIterator());
    }
    if (auto *Gep = dyn_cast<GEPOperator>(&V))
      D << type(Gep->getSourceElementType());
    if (auto *C = dyn_cast<Constant>(&V)) {
      D << Operator::getOpcode(C) << C->getRawSubclassOptionalData();
      for (const Value *Operand : C->operands())
        D << value(Operand);
    }
    return D;
  }

  uint64_t positionAmongUnnamed(const GlobalValue &Wanted) {
    if (Unnamed.empty())
      for (const GlobalValue &G : S.M->global_values())
        if (!G.hasName())
          Unnamed.try_emplace(&G, Unnamed.size());
    return Unnamed.lookup(&Wanted);
  }

  uint64_t attachments(ArrayRef<std::pair<unsigned, MDNode *>> Attached) {
    Digest D;
    for (auto [Kind, Node] : Attached) {
      auto Hash = [this, Node = Node] { return metadata(Node); };
      D << Kind << (Kind == LLVMContext::MD_tbaa ? remembered(Node, Hash) : Hash());
    }
    return D;
  }

  uint64_t metadata(const Metadata *MD) {
    if (!MD)
      return 0;
    if (auto *String = dyn_cast<MDString>(MD))
      return Digest() << String->getString();
    if (auto *Wrapped = dyn_cast<ValueAsMetadata>(MD))
      return value(Wrapped->getValue());
    if (auto *List = dyn_cast<DIArgList>(MD)) {
      Digest D;
      for (const ValueAsMetadata *Argument : List->getArgs())
        D << metadata(Argument);
      return D;
    }
    // A distinct node is known by the order of meeting, which also ends cycles.
    auto *Node = cast<MDNode>(MD);
    auto [Known, IsNew] = Nodes.try_emplace(Node, Node->isDistinct() ? ++DistinctNodes : 0);
    if (!IsNew)
      return Known->second;
    uint64_t Number = Known->second;
    uint64_t Hash = Digest() << Number << Node->getMetadataID() << contents(*Node);
    return Nodes[Node] = Hash;
  }

  uint64_t contents(const MDNode &Node) {
    Digest D;
    if (auto *Location = dyn_cast<DILocation>(&Node))
      D << Location->getLine() << Location->getColumn();
    if (auto *Expression = dyn_cast<DIExpression>(&Node))
      for (uint64_t Element : Expression->getElements())
        D << Element;
    // Following debug entries would walk the whole unit's types for each function.
    for (const Metadata *Operand : Node.operands())
      if (!isa<DINode>(Node) || isa_and_nonnull<MDString>(Operand))
        D << metadata(Operand);
    return D;
  }

  uint64_t type(Type *T) {
    if (T->isIntegerTy() || T->isPointerTy() || T->isVoidTy())
      return uint64_t(T->getSubclassData()) << 8 | T->getTypeID();
    return remembered(T, [&]() -> uint64_t {
      Digest D;
      D << T->getTypeID() << T->getSubclassData() * !T->isStructTy();
      if (auto *Struct = dyn_cast<StructType>(T))
        D << Struct->isPacked() << (Struct->hasName() ? Struct->getName() : "");
      else if (auto *Array = dyn_cast<ArrayType>(T))
        D << Array->getNumElements();
      else if (auto *Vector = dyn_cast<VectorType>(T))
        D << Vector->getElementCount().getKnownMinValue();
      else if (auto *Extension = dyn_cast<TargetExtType>(T))
        D << Extension->getName();
      for (Type *Part : T->subtypes())
        D << type(Part);
      return D;
    });
  }

  uint64_t attributes(AttributeList List) {
    return remembered(List.getRawPointer(), [&]() -> uint64_t {
      Digest D;
      for (AttributeSet Set : List)
        D << Set.getAsString();
      return D;
    });
  }

  template <typename HashT> uint64_t remembered(const void *Key, HashT Hash) {
    if (auto Known = S.Hashes.find(Key); Known != S.Hashes.end())
      return Known->second;
    uint64_t Computed = Hash();
    return S.Hashes[Key] = Computed;
  }

  Session &S;
  DenseMap<const Value *, uint64_t> Values;
  DenseMap<const GlobalValue *, uint64_t> Unnamed;
  DenseMap<const MDNode *, uint64_t> Nodes;
  uint64_t DistinctNodes = 0;
};

} // namespace

extern "C" uint64_t passdag_hash_function(Session *S, Function *F, bool WithNaming) {
  return Hasher(*S).function(*F, WithNaming);
}

extern "C" uint64_t passdag_hash_interface(Session *S) { return Hasher(*S).interface(*S->M); }

// Covers the attributes of the intrinsics that are in use, and how many intrinsics were declared at
// one call of this and no longer at a later one.
extern "C" uint64_t passdag_hash_intrinsics(Session *S) {
  uint64_t Used = 0, Removed = 0;
  for (const Function &F : *S->M)
    if (F.isIntrinsic()) {
      S->Intrinsics.try_emplace(F.getName(), false);
      // A sum does not depend on the order of the declarations.
      Used += F.use_empty() ? 0 : Hasher(*S).signature(F);
    }
  for (auto &Entry : S->Intrinsics)
    Removed += Entry.second |= !S->M->getFunction(Entry.first());
  return Digest() << Used << Removed;
}

} // namespace passdag
