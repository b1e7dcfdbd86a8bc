import type { ComponentChildren } from "preact";

/** Table rows beside a point of the window, on whichever side has more room. */
export function Tooltip(props: { at: { x: number; y: number }; children: ComponentChildren }) {
  const { x, y } = props.at;
  const shift = (after: boolean) => (after ? "14px" : "calc(-100% - 14px)");
  const translate = `${shift(x < 0.6 * innerWidth)} ${shift(y < 0.6 * innerHeight)}`;
  return (
    <table class="tooltip" role="tooltip" style={{ left: `${x}px`, top: `${y}px`, translate }}>
      <tbody>{props.children}</tbody>
    </table>
  );
}
