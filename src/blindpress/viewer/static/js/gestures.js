// Fingers on a picture, as in a phone's gallery.

const TAP = 10; // pixels that a finger may move, and still tap
const DOUBLE_TAP = { milliseconds: 350, pixels: 40 };
const STALE = 80; // milliseconds of rest, after which a finger that lifts flings nothing

const middleOf = (points) => ({
  x: points.reduce((sum, { x }) => sum + x, 0) / points.length,
  y: points.reduce((sum, { y }) => sum + y, 0) / points.length,
});
const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

// A gesture lasts from the first finger down to the last one up. Once it has had two, it is never a swipe or a tap.
//
//   down()                     a gesture starts
//   pinch(factor, point)       the fingers' distance has changed by this factor, around this point
//   drag(step, total, alone)   they have moved, since the last call and in all; `alone` if there was only ever one
//   up(total, speed, alone)    the gesture ends, with a speed in pixels a millisecond
//   doubleTap(point)
export function watchFingers(element, { down, pinch, drag, up, doubleTap }) {
  const fingers = new Map();
  let gesture, lastTap;

  element.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "touch" || event.target.closest("button, a")) return;
    if (event.isPrimary) {
      fingers.clear();
      gesture = { total: { x: 0, y: 0 }, speed: { x: 0, y: 0 }, time: event.timeStamp, alone: true, moved: false };
      down();
    } else if (fingers.size) gesture.alone = false;
    else return;
    fingers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    // The picture under a finger is replaced when a sharper one comes, and would take the finger's events with it.
    if (event.target.matches("img, canvas")) element.setPointerCapture(event.pointerId);
  });

  element.addEventListener("pointermove", (event) => {
    if (!fingers.has(event.pointerId)) return;
    const before = [...fingers.values()];
    fingers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    const after = [...fingers.values()];
    const from = middleOf(before);
    const to = middleOf(after);
    const step = { x: to.x - from.x, y: to.y - from.y };
    const elapsed = Math.max(event.timeStamp - gesture.time, 1);
    gesture.total = { x: gesture.total.x + step.x, y: gesture.total.y + step.y };
    gesture.speed = { x: step.x / elapsed, y: step.y / elapsed };
    gesture.time = event.timeStamp;
    gesture.moved ||= Math.hypot(gesture.total.x, gesture.total.y) > TAP;
    if (after.length > 1) pinch(distance(after[0], after[1]) / Math.max(distance(before[0], before[1]), 1), from);
    if (gesture.moved || !gesture.alone) drag(step, gesture.total, gesture.alone);
  });

  function lift(event) {
    const point = fingers.get(event.pointerId);
    if (!fingers.delete(event.pointerId) || fingers.size) return;
    const still = { x: 0, y: 0 };
    const cancelled = event.type === "pointercancel";
    const earlierTap = lastTap;
    lastTap = undefined;
    if (gesture.moved || !gesture.alone || cancelled) {
      const flings = gesture.alone && event.timeStamp - gesture.time < STALE;
      up(cancelled ? still : gesture.total, flings ? gesture.speed : still, gesture.alone);
    } else if (earlierTap && event.timeStamp - earlierTap.time < DOUBLE_TAP.milliseconds && distance(point, earlierTap) < DOUBLE_TAP.pixels) {
      doubleTap(point);
    } else {
      lastTap = { ...point, time: event.timeStamp };
    }
  }
  element.addEventListener("pointerup", lift);
  element.addEventListener("pointercancel", lift);
}
