// Java calls C, which calls Java.
#include <jni.h>

__attribute__((noinline)) static jint call_back(JNIEnv *env, jclass class, jint depth)
{
	jmethodID outer = (*env)->GetStaticMethodID(env, class, "outer", "(I)I");
	return (*env)->CallStaticIntMethod(env, class, outer, depth) + 1;
}

JNIEXPORT jint JNICALL Java_Held_throughC(JNIEnv *env, jclass class, jint depth)
{
	return call_back(env, class, depth) + 1;
}
