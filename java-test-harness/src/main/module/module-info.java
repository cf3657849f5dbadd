/** A named module that exports nothing and reads only java.base. */
module jvmpulse.sealed {}
