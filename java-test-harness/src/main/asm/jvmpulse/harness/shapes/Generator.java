package jvmpulse.harness.shapes;

import java.io.IOException;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Gives a class another version, and gives Classic methods that javac would never write. */
final class Generator extends ClassVisitor implements Opcodes {
    private static final int GOTO_W = 200;
    /** So many bytes leave a short jump just within reach, until a probe is put among them. */
    private static final int ALMOST_TOO_FAR = 32_758;

    private final int version;
    private MethodVisitor code;
    private int line = 1000;

    private Generator(int version, ClassWriter writer) {
        super(ASM9, writer);
        this.version = version;
    }

    static byte[] generate(String name, int version) throws IOException {
        ClassWriter writer = new ClassWriter(0);
        Generator generator = new Generator(version, writer);
        new ClassReader(name).accept(generator, version < V1_6 ? ClassReader.SKIP_FRAMES : 0);
        if (name.endsWith("Classic")) {
            generator.addMethods();
        }
        return writer.toByteArray();
    }

    @Override
    public void visit(
        int ignored, int access, String name, String signature, String parent, String[] faces) {
        // Before 45.3, code had another layout.
        super.visit(version == 45 ? V1_1 : version, access, name, signature, parent, faces);
    }

    private void addMethods() {
        forward("wideGoto", GOTO_W, 40_000);
        forward("farGoto", GOTO, ALMOST_TOO_FAR);
        forward("farIf", IFNE, ALMOST_TOO_FAR);
        forward("farIfNull", IFNULL, ALMOST_TOO_FAR);
        backward();
        if (version <= V1_6) {
            subroutine("nearJsr", 0);
            subroutine("farJsr", ALMOST_TOO_FAR);
        }
    }

    /** Jumps over a return to a division. An argument of 2 goes straight to the return. */
    private void forward(String name, int jump, int distance) {
        Label near = new Label();
        Label far = new Label();
        begin(name);
        code.visitVarInsn(ILOAD, 0);
        code.visitInsn(ICONST_2);
        code.visitJumpInsn(IF_ICMPEQ, near);
        if (jump == IFNE) {
            code.visitVarInsn(ILOAD, 0);
        } else if (jump == IFNULL) {
            code.visitInsn(ACONST_NULL);
        }
        code.visitJumpInsn(jump, far);
        target(near);
        padAndReturn(distance);
        target(far);
        divideAndReturn();
        end();
    }

    /** The return that it jumps back over gains a probe. */
    private void backward() {
        Label back = new Label();
        Label onward = new Label();
        begin("farBack");
        code.visitJumpInsn(GOTO, onward);
        target(back);
        divideAndReturn();
        target(onward);
        pad(ALMOST_TOO_FAR);
        code.visitJumpInsn(GOTO, back);
        end();
    }

    private void subroutine(String name, int distance) {
        Label subroutine = new Label();
        begin(name);
        code.visitJumpInsn(JSR, subroutine);
        padAndReturn(distance);
        code.visitLabel(subroutine);
        code.visitVarInsn(ASTORE, 1);
        divide();
        code.visitVarInsn(ISTORE, 0);
        code.visitVarInsn(RET, 1);
        end();
    }

    private void begin(String name) {
        code = visitMethod(ACC_PUBLIC | ACC_STATIC, name, "(I)I", null, null);
        code.visitCode();
        nextLine();
    }

    private void end() {
        code.visitMaxs(3, 2);
        code.visitEnd();
    }

    private void target(Label label) {
        code.visitLabel(label);
        if (version >= V1_6) {
            code.visitFrame(F_SAME, 0, null, 0, null);
        }
    }

    private void nextLine() {
        Label here = new Label();
        code.visitLabel(here);
        code.visitLineNumber(line++, here);
    }

    private void pad(int size) {
        for (int i = 0; i < size; i++) {
            code.visitInsn(NOP);
        }
    }

    private void padAndReturn(int size) {
        pad(size);
        code.visitVarInsn(ILOAD, 0);
        code.visitInsn(IRETURN);
    }

    /** 5 / (n - 1), on a line of its own. */
    private void divide() {
        code.visitInsn(ICONST_5);
        code.visitVarInsn(ILOAD, 0);
        code.visitInsn(ICONST_1);
        code.visitInsn(ISUB);
        nextLine();
        code.visitInsn(IDIV);
        nextLine();
    }

    private void divideAndReturn() {
        divide();
        code.visitInsn(IRETURN);
    }
}
