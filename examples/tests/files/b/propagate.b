fn main() {
    let six = 2 * 3;
    print six * 7;
}

# RUN: --to ir
# | func main()
# | entry:
# |   print 42
# |   return 0
