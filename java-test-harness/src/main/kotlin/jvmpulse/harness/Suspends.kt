// Suspend functions of each shape that the compiler makes. Each line of input names a round.
package jvmpulse.harness

import java.lang.ref.WeakReference
import java.util.concurrent.CountDownLatch
import kotlin.coroutines.Continuation
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.coroutines.intrinsics.COROUTINE_SUSPENDED
import kotlin.coroutines.intrinsics.suspendCoroutineUninterceptedOrReturn
import kotlin.coroutines.resume
import kotlin.coroutines.startCoroutine
import kotlin.concurrent.thread
import kotlinx.coroutines.*

open class Store {
    /** Also open, so the compiler moves its body to a static method. */
    open suspend fun overridable(id: Long): Long {
        delay(20)
        return id
    }

    suspend fun machine(id: Int): Int {
        delay(25)
        delay(25)
        return id + 1
    }

    suspend fun tailCall(id: Int): Int = withContext(Dispatchers.IO) { Thread.sleep(20); id }

    suspend fun neverSuspends(id: Int): Int = id

    suspend fun recursive(depth: Int): Int = if (depth == 0) 0 else { delay(10); recursive(depth - 1) + 1 }

    suspend fun throughPrivate(): Int = hidden(5) + 1

    private suspend fun hidden(id: Int): Int {
        delay(20)
        return id
    }

    suspend fun throwsEarly(): Int = error("early")

    suspend fun throwsLate(): Int {
        delay(20)
        error("late")
    }

    suspend fun cancelled() = delay(3_600_000)

    /** Its caller goes on in another thread before it has returned. */
    suspend fun overtaken(): Int = suspendCoroutineUninterceptedOrReturn { caller ->
        thread { caller.resume(1) }.join()
        COROUTINE_SUSPENDED
    }

    suspend fun busy(id: Int): Int {
        yield()
        return id
    }

    suspend fun fromJava(): Int {
        delay(20)
        return 1
    }

    suspend fun abandoned(): Int = suspendCoroutineUninterceptedOrReturn { COROUTINE_SUSPENDED }

    suspend fun held(gate: Job) = gate.join()

    /** An ordinary method, which no suspension may lengthen. */
    fun plain(id: Int): Int = id
}

private val store = Store()

/** Ten calls, with a pause after each that belongs to none. Prints their time, as seen outside. */
private suspend fun tenOf(name: String, call: suspend (Int) -> Any) {
    var nanos = 0L
    val results = (1..10).map {
        val start = System.nanoTime()
        val result = runCatching { call(it) }.getOrElse { thrown -> thrown.stackTrace[0] }
        nanos += System.nanoTime() - start
        delay(5)
        result
    }
    println("nanos.$name=$nanos")
    println("results.$name=$results")
}

private fun start(body: suspend () -> Unit, done: () -> Unit = {}) =
    body.startCoroutine(Continuation(EmptyCoroutineContext) { it.getOrThrow(); done() })

private fun shapes() = runBlocking {
    launch { tenOf("overridable") { store.overridable(it.toLong()) } }
    launch { tenOf("machine") { store.machine(it) } }
    launch { tenOf("tailCall") { store.tailCall(it) } }
    launch { tenOf("neverSuspends") { store.neverSuspends(it) } }
    launch { tenOf("recursive") { store.recursive(2) } }
    launch { tenOf("throughPrivate") { store.throughPrivate() } }
    launch { tenOf("throwsEarly") { store.throwsEarly() } }
    launch { tenOf("throwsLate") { store.throwsLate() } }
    launch { tenOf("cancelled") { withTimeoutOrNull(20) { store.cancelled() } ?: 0 } }
    launch { tenOf("plain") { store.plain(it) } }
}

private fun races() {
    val done = CountDownLatch(10)
    repeat(10) { start({ store.overtaken() + 1 }, done::countDown) }
    done.await()
    runBlocking(Dispatchers.Default) { repeat(100) { launch { repeat(20) { store.busy(it) } } } }
}

private fun foreign() {
    val method = Store::class.java.getMethod("fromJava", Continuation::class.java)
    val done = CountDownLatch(10)
    repeat(10) { method.invoke(store, Continuation<Int>(EmptyCoroutineContext) { done.countDown() }) }
    done.await()
}

private fun startAbandoned(): WeakReference<Any> {
    val local = StringBuilder()
    start({ local.append(store.abandoned()) })
    return WeakReference(local)
}

/** More in all than the agent can list at once. */
private fun abandon() {
    val locals = (1..20).map {
        repeat(10_000) { startAbandoned() }
        startAbandoned().also { System.gc() }
    }
    println("leaked=${locals.count { it.get() != null }}")
}

private fun crowd() = runBlocking {
    val gate = Job()
    repeat(140_000) { launch(start = CoroutineStart.UNDISPATCHED) { store.held(gate) } }
    gate.complete()
}

fun main() {
    println("ready")
    generateSequence(::readlnOrNull).forEachIndexed { done, round ->
        when (round) {
            "shapes" -> shapes()
            "races" -> races()
            "foreign" -> foreign()
            "abandon" -> abandon()
            "crowd" -> crowd()
            else -> error("no round is called $round")
        }
        println("done ${done + 1}.")
    }
}
