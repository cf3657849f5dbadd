// The native side of LateLibrary: C++ calls that keep no frame pointer.
#include <jni.h>

namespace codec {

template <typename Word> struct Mixer {
    __attribute__((noinline)) static Word mix(Word state, int rounds)
    {
        for (int i = 0; i < rounds; i++)
            state = (state ^ state >> 29) * 0x2545f4914f6cdd1d + 1;
        return state;
    }
};

struct Encoder {
    unsigned long state;
    __attribute__((noinline)) unsigned long encode(int rounds) const;
};

unsigned long Encoder::encode(int rounds) const
{
    return Mixer<unsigned long>::mix(state, rounds) + 1;
}

} // namespace codec

extern "C" JNIEXPORT jlong JNICALL Java_jvmpulse_harness_LateLibrary_encode(JNIEnv *, jclass,
                                                                            jlong seed)
{
    const codec::Encoder encoder{static_cast<unsigned long>(seed)};
    return static_cast<jlong>(encoder.encode(1000000) + 1);
}
