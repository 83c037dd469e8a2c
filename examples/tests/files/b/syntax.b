# The parser cannot go on after its first error.
fn main() {
	print 1 +;
	print ;
}

# RUN:
# ! error: expected a name or a 64-bit number, and not `;`
# !  --> syntax.b:3:11
# !   |
# ! 3 |     print 1 +;
# !   |              ^
# ? 1
