export const TOOLTIP_GAP = 14;

/** Puts a tooltip beside a point of the window, on the side where it fits. */
export function placeTooltip(tooltip: HTMLElement, x: number, y: number): void {
  const { offsetWidth, offsetHeight } = tooltip;
  const fitsBelow = y + TOOLTIP_GAP + offsetHeight < innerHeight;
  const left = Math.min(x + TOOLTIP_GAP, innerWidth - offsetWidth - 2 * TOOLTIP_GAP);
  tooltip.style.left = `${Math.max(0, left)}px`;
  tooltip.style.top = `${fitsBelow ? y + TOOLTIP_GAP : y - TOOLTIP_GAP - offsetHeight}px`;
}
