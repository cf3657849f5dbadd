/*
 * A note is a short text that the frames of one class show after their name, in brackets. It
 * belongs to the class and not to its name, which generated classes share.
 *
 * Nothing here keeps a class loaded, or learns that it is gone. So whoever sets notes must also set
 * that of each later class of the same name, to NULL if it has none, or else clear them all.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * For any Java thread. Call it again whenever the class is used, since the note that was set
 * longest ago makes room for a new one. Returns false if there is no room for another distinct
 * text.
 */
bool class_notes_set(jclass class, const char *text);

void class_notes_clear(void);

/*
 * These take no lock. They return NULL, or a text that lasts, and has one address for all classes.
 * The first takes the addresses of HotSpot's Klass and of its name, and does not enter the JVM.
 */
const char *class_note_of_klass(uintptr_t klass, uintptr_t name_symbol);
const char *class_note_of_class(jclass class, const char *signature);
